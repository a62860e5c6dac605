/* Streams of bits, lowest first, and the numbers that packed tables spell in them. */
#ifndef RECORD_PACKED_BITS_H
#define RECORD_PACKED_BITS_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "record/bytes.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    PEEKED_BITS = 57,
    LONGEST_COUNT = 27 /* bits of a count, below its highest */
};

static inline unsigned bit_length(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static inline uint64_t low_bits(uint64_t value, unsigned count) /* below 64 */
{
    return value & ((UINT64_C(1) << count) - 1);
}

/* Reads are not checked: the data is followed by slack, and `at` is compared with `end` after
 * each bounded piece. */
struct bit_reader {
    const uint8_t *data;
    size_t at, end;
};

static inline uint64_t bits_at(const uint8_t *data, size_t at)
{
    uint64_t word;
    memcpy(&word, data + at / 8, sizeof word);
    return le64toh(word) >> at % 8;
}

static inline uint64_t get_bits(struct bit_reader *in, unsigned count) /* up to PEEKED_BITS */
{
    uint64_t value = low_bits(bits_at(in->data, in->at), count);
    in->at += count;
    return value;
}

static inline uint64_t get_long_bits(struct bit_reader *in, unsigned count)
{
    if (count <= PEEKED_BITS)
        return get_bits(in, count);
    uint64_t low = get_bits(in, 32);
    return low | get_bits(in, count - 32) << 32;
}

/* From 1 up, in Elias' gamma code. */
static inline size_t get_count(struct bit_reader *in)
{
    uint64_t word = bits_at(in->data, in->at);
    unsigned length = (unsigned)__builtin_ctzll(word | UINT64_C(1) << LONGEST_COUNT);
    in->at += 2 * length + 1;
    return (size_t)1 << length | (size_t)low_bits(word >> (length + 1), length);
}

static inline uint64_t get_number(struct bit_reader *in)
{
    if (!get_bits(in, 1))
        return 0;
    unsigned length = (unsigned)get_bits(in, 6);
    return UINT64_C(1) << length | get_long_bits(in, length);
}

struct bit_writer {
    struct byte_writer *out;
    uint64_t pending;
    unsigned n_pending;
};

static inline void put_bits(struct bit_writer *to, uint64_t value, unsigned count) /* up to 32 */
{
    to->pending |= low_bits(value, count) << to->n_pending;
    to->n_pending += count;
    if (to->n_pending < 32)
        return;
    put_u32(to->out, (uint32_t)to->pending);
    to->pending >>= 32;
    to->n_pending -= 32;
}

static inline void put_long_bits(struct bit_writer *to, uint64_t value, unsigned count)
{
    put_bits(to, value, count < 32 ? count : 32);
    if (count > 32)
        put_bits(to, value >> 32, count - 32);
}

static inline void put_count(struct bit_writer *to, size_t count)
{
    unsigned length = bit_length(count >> 1);
    put_bits(to, UINT64_C(1) << length, length + 1);
    put_bits(to, count, length);
}

static inline void put_number(struct bit_writer *to, uint64_t number)
{
    put_bits(to, number != 0, 1);
    if (!number)
        return;
    unsigned length = bit_length(number >> 1);
    put_bits(to, length, 6);
    put_long_bits(to, number, length);
}

static inline unsigned number_bits(uint64_t number)
{
    return number ? 6 + bit_length(number) : 1;
}

/* Pads the last byte with zeros. */
static inline void finish_bits(struct bit_writer *to)
{
    uint64_t word = htole64(to->pending);
    put_bytes(to->out, &word, (to->n_pending + 7) / 8);
    to->pending = to->n_pending = 0;
}

#endif
