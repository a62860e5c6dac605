/* Writes the sections of a table's keys. */
#ifndef RECORD_PACKED_KEY_ENCODER_H
#define RECORD_PACKED_KEY_ENCODER_H

#include "record/bytes.h"

/* A table by column. */
struct column_table {
    size_t n_keys, n_devices, n_rows;
    uint64_t *values;      /* [(key * n_devices + device) * n_rows + row]; absent ones get filled */
    const uint8_t *states; /* likewise */
    const uint8_t *listed; /* [device * n_rows + row]: 1 where the row has the device */
};

struct key_encoder;

struct key_encoder *key_encoder_new(void);
void key_encoder_free(struct key_encoder *encoder);

/* Appends a key's section. Call it for each key of a table in turn. */
void encode_key(struct key_encoder *encoder, const struct column_table *table, size_t key,
                struct byte_writer *out);

#endif
