/* Varints, strings, facts and types, as the index of a packed file spells them. The first failure
 * sticks, so that a record needs one check at its end. */
#ifndef RECORD_BYTES_H
#define RECORD_BYTES_H

#include <endian.h>
#include <string.h>

#include "base/array.h"
#include "record/cells.h"
#include "record/record.h"

static inline uint64_t zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static inline uint32_t load_u32(const uint8_t *in)
{
    uint32_t value;
    memcpy(&value, in, sizeof value);
    return le32toh(value);
}

static inline void store_u32(uint8_t *out, uint32_t value)
{
    value = htole32(value);
    memcpy(out, &value, sizeof value);
}

uint64_t common_divisor(uint64_t a, uint64_t b);

/* A zeroed one is empty; free(bytes.items) releases it. */
struct byte_writer {
    ARRAY(uint8_t) bytes;
    bool out_of_memory;
};

static inline void put_bytes(struct byte_writer *out, const void *data, size_t size)
{
    if (!ARRAY_RESERVE(out->bytes, out->bytes.count + size)) {
        out->out_of_memory = true;
    } else if (size) {
        memcpy(out->bytes.items + out->bytes.count, data, size);
        out->bytes.count += size;
    }
}

static inline void put_u32(struct byte_writer *out, uint32_t value)
{
    value = htole32(value);
    put_bytes(out, &value, sizeof value);
}

void put_varint(struct byte_writer *out, uint64_t value);
void put_string(struct byte_writer *out, const char *text);
void put_fact_list(struct byte_writer *out, struct rec_facts facts);
void put_header(struct byte_writer *out, const struct rec_header *header);
void put_type(struct byte_writer *out, const struct rec_type *type);

/* Appends `from`, and empties it. */
void move_bytes(struct byte_writer *out, struct byte_writer *from);

struct byte_reader {
    const uint8_t *at, *end;
    struct arena *memory; /* for lists; strings stay where they lie */
    int failure;          /* 0, -EBADMSG or -ENOMEM */
};

void require(struct byte_reader *in, bool condition);

static inline uint64_t get_varint(struct byte_reader *in, uint64_t most)
{
    uint64_t value;
    const uint8_t *next = varint_get(in->at, in->end, &value);
    if (!next || value > most) {
        require(in, false);
        return 0;
    }
    in->at = next;
    return value;
}

const char *get_string(struct byte_reader *in, size_t longest);
struct rec_facts get_fact_list(struct byte_reader *in);
void get_header(struct byte_reader *in, struct rec_header *header);
void get_type(struct byte_reader *in, struct rec_type *type);

/* Reads the length of a list whose items take a byte or more, and makes zeroed room for it.
 * *count is 0 after a failure. */
void *get_list(struct byte_reader *in, size_t most, size_t item_size, size_t *count);

#endif
