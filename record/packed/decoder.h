/* What decoder.c, which finds and checks a table's bytes, shares with key_decoder.c. */
#ifndef RECORD_PACKED_DECODER_H
#define RECORD_PACKED_DECODER_H

#include "record/packed/kernel.h"

enum {
    COLUMN_SLACK = 4,
    /* More than one column can read: its model, and for each row a run, a symbol and a residue. */
    READ_SLACK = 1024 + PACKED_MAX_ROWS * 18
};

enum progress {
    UNTOUCHED,
    SOUND,
    BROKEN
};

struct key_section {
    size_t chunk;
    const uint8_t *data; /* once its chunk is sound */
    size_t size;
    enum progress progress;
};

/* The rows in which a column has values. */
struct presence {
    const uint8_t *states; /* NULL for all */
    size_t count;
};

/* Memory that is reused from table to table, and is not cleared. */
struct room {
    void *start;
    size_t size;
};

struct packed_decoder {
    column_kernel *kernel;
    const struct packed_file *file;
    const struct packed_table *table;
    struct rec_complaints complaints;
    bool whole, complained;

    struct packed_layout layout;
    struct presence *device_presence; /* NULL if the layout is uniform */
    struct key_section *keys;
    enum progress *chunks;
    struct arena memory;
    struct room bytes, columns, values;
    size_t n_values, n_needed_rows;
    struct arena *keeper; /* of the values, in place of their room; or NULL */

    uint64_t gathered[ROW_ROOM];
    unsigned built_codes; /* a bit for each */
    struct code_state codes[N_CODES][N_STATES];
};

/* As packed_decode_key, for a key that `depth` others are waiting for. */
int decode_key(struct packed_decoder *decoder, size_t key, unsigned depth);

/* Fills in a key's columns from its section. 0, -EBADMSG, or the failure of decode_key. */
int decode_section(struct packed_decoder *decoder, size_t key, unsigned depth);

static inline struct packed_column *columns_of(const struct packed_decoder *decoder, size_t key)
{
    return (struct packed_column *)decoder->columns.start + key * decoder->layout.n_devices;
}

#endif
