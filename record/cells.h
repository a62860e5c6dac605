/* The coding of one type's values against those of the sample before. */
#ifndef RECORD_CELLS_H
#define RECORD_CELLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    VARINT_MAX = 10
};

/* What both ends remember. It starts as all 0 and all present. */
struct cells {
    uint64_t *values;
    uint8_t *present;
    size_t count;  /* devices x keys */
    size_t n_keys; /* at most REC_MAX_KEYS */
};

void cells_reset(struct cells state);

/* The most bytes that cells_encode writes. */
size_t cells_bound(size_t count);

/* Writes how `now` differs from `state`, which it updates. Returns the end of the output. */
uint8_t *cells_encode(struct cells state, struct cells now, uint8_t *out);

/* Applies one such difference. False if it is malformed, which leaves `state` undefined. */
bool cells_decode(struct cells state, const uint8_t *data, size_t size);

static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)value | 0x80;
    *out++ = (uint8_t)value;
    return out;
}

/* Returns the next byte's address, or NULL if the number runs past `end`. */
static inline const uint8_t *varint_get(const uint8_t *in, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; in < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(*in & 0x7f) << shift;
        if (*in++ < 0x80)
            return in;
    }
    return NULL;
}

#endif
