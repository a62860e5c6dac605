/* How one column's values are predicted, and how what is left over is coded.
 *
 *     value = first + step * x + weight * neighbour
 *
 * where x is the residues, summed `order` times. A residue is its class (its bit length), which is
 * entropy coded, and then its lower bits, which are noise and are stored as they are. */
#ifndef RECORD_PACKED_MODEL_H
#define RECORD_PACKED_MODEL_H

#include "record/packed/bits.h"
#include "record/packed/file.h"

enum {
    N_CLASSES = 64,
    LAST_NARROW_CLASS = 57, /* a residue of a higher class is stored whole */
    N_CODES = 16,           /* code 0 says that every residue is 0 */
    STATE_BITS = 10,
    N_STATES = 1 << STATE_BITS,
    N_LANES = 4,
    DEEPEST_CHAIN = 16,              /* of keys that build on one another */
    ROW_ROOM = PACKED_MAX_ROWS + 32, /* vector loops run past the last row */
    UNIT_WEIGHT_BITS = 32
};

#define UNIT_WEIGHT (INT64_C(1) << UNIT_WEIGHT_BITS)

/* What a residue's class is coded against. */
enum class_context {
    AGAINST_ROW_BEFORE,
    AGAINST_LEVEL,
    AGAINST_COLUMN_BEFORE,
    N_CONTEXTS
};

struct model {
    size_t keys_back, device; /* the neighbour, if `weight` is not 0 */
    int64_t weight;           /* in units of 2^-32 */
    uint64_t first, step, bias;
    unsigned order, level, code;
    enum class_context context;
};

static inline uint64_t weighted(uint64_t value, int64_t weight)
{
    return (uint64_t)((__int128)(int64_t)value * weight >> UNIT_WEIGHT_BITS);
}

/* The bias need be no finer than the residues. */
static inline unsigned bias_shift(unsigned level)
{
    return level > 3 ? level - 3 : 0;
}

static inline unsigned class_of(uint64_t zigzagged)
{
    unsigned length = bit_length(zigzagged);
    return length > LAST_NARROW_CLASS ? LAST_NARROW_CLASS + 1 : length;
}

static inline unsigned class_bits(unsigned class)
{
    return class > LAST_NARROW_CLASS ? 64 : class - (class > 0);
}

/* A state of a code: tabled asymmetric numeral systems (tANS). */
struct code_state {
    uint8_t n_bits, symbol;
    uint16_t next; /* plus so many bits */
};

/* How many of the states each symbol has. */
void code_frequencies(unsigned code, uint16_t frequencies[N_CLASSES]);
void code_states(unsigned code, struct code_state states[N_STATES]);

#endif
