/* One type's values in one sample: a row for each device, a cell for each key.
 * Refilling it with the same devices in the same order allocates nothing. */
#ifndef RECORD_ROWS_H
#define RECORD_ROWS_H

#include "base/array.h"
#include "record/cells.h"
#include "record/record.h"

/* In `present`, only from an export: the counter missed an unknown amount before this value. */
enum {
    REC_AFTER_UNKNOWN = 2
};

/* Start with {.type = TYPE}. The type must outlive it, and keep its number of keys. */
struct rec_rows {
    const struct rec_type *type;
    bool read; /* false: this sample has no values of the type, and the rest is stale */
    ARRAY(char *) devices;
    ARRAY(uint64_t) values; /* [device * n_keys + key] */
    ARRAY(uint8_t) present; /* likewise; 0 where the value was not read */
    unsigned revision;      /* changes whenever the list of devices does */
    size_t filled;
};

/* Valid until the next rec_rows_add. */
struct rec_row {
    uint64_t *values;
    uint8_t *present;
};

void rec_rows_begin(struct rec_rows *rows);

/* Adds a device with every value absent. 0, -ENOMEM, or -E2BIG past a limit of record.h. */
int rec_rows_add(struct rec_rows *rows, const char *device, size_t length, struct rec_row *row);

/* Likewise, with every value 0; and with the name and values of a device of other rows. */
int rec_rows_add_zeros(struct rec_rows *rows, const char *device);
int rec_rows_add_copy(struct rec_rows *rows, const struct rec_rows *from, size_t device);

/* Drops the devices that were not added since rec_rows_begin, and sets `read`. */
void rec_rows_end(struct rec_rows *rows);

void rec_rows_free(struct rec_rows *rows);

static inline void rec_row_set(struct rec_row row, size_t key, uint64_t value)
{
    row.values[key] = value;
    row.present[key] = 1;
}

static inline size_t rec_rows_cells(const struct rec_rows *rows)
{
    return rows->devices.count * rows->type->n_keys;
}

static inline struct cells rec_rows_as_cells(const struct rec_rows *rows)
{
    return (struct cells){rows->values.items, rows->present.items, rec_rows_cells(rows),
                          rows->type->n_keys};
}

#endif
