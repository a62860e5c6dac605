#include "record/rows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void rec_rows_begin(struct rec_rows *rows)
{
    rows->filled = 0;
    rows->read = false;
}

static void drop_unfilled(struct rec_rows *rows)
{
    while (rows->devices.count > rows->filled) {
        free(rows->devices.items[--rows->devices.count]);
        rows->revision++;
    }
}

static int append_device(struct rec_rows *rows, const char *device, size_t length)
{
    size_t cells = (rows->filled + 1) * rows->type->n_keys;
    if (rows->filled >= REC_MAX_DEVICES || cells > REC_MAX_CELLS || length > REC_MAX_NAME)
        return -E2BIG;
    drop_unfilled(rows);
    char *name = strndup(device, length);
    if (!name || !ARRAY_RESERVE(rows->values, cells) || !ARRAY_RESERVE(rows->present, cells) ||
        !ARRAY_PUSH(rows->devices, name)) {
        free(name);
        return -ENOMEM;
    }
    rows->revision++;
    return 0;
}

int rec_rows_add(struct rec_rows *rows, const char *device, size_t length, struct rec_row *row)
{
    const char *before =
        rows->filled < rows->devices.count ? rows->devices.items[rows->filled] : NULL;
    if (!before || strlen(before) != length || memcmp(before, device, length) != 0) {
        int result = append_device(rows, device, length);
        if (result < 0)
            return result;
    }
    size_t n_keys = rows->type->n_keys, first = rows->filled++ * n_keys;
    *row = (struct rec_row){rows->values.items + first, rows->present.items + first};
    memset(row->present, 0, n_keys);
    return 0;
}

int rec_rows_add_zeros(struct rec_rows *rows, const char *device)
{
    struct rec_row row;
    int result = rec_rows_add(rows, device, strlen(device), &row);
    if (!result)
        cells_reset((struct cells){row.values, row.present, .count = rows->type->n_keys});
    return result;
}

int rec_rows_add_copy(struct rec_rows *rows, const struct rec_rows *from, size_t device)
{
    const char *name = from->devices.items[device];
    size_t n_keys = rows->type->n_keys;
    struct rec_row row;
    int result = rec_rows_add(rows, name, strlen(name), &row);
    if (!result) {
        memcpy(row.values, from->values.items + device * n_keys, n_keys * sizeof *row.values);
        memcpy(row.present, from->present.items + device * n_keys, n_keys);
    }
    return result;
}

void rec_rows_end(struct rec_rows *rows)
{
    drop_unfilled(rows);
    rows->read = true;
}

void rec_rows_free(struct rec_rows *rows)
{
    rows->filled = 0;
    drop_unfilled(rows);
    free(rows->devices.items);
    free(rows->values.items);
    free(rows->present.items);
    *rows = (struct rec_rows){0};
}
