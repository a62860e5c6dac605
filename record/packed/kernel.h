/* The inner loops of decoding a column. All kernels give the same values. */
#ifndef RECORD_PACKED_KERNEL_H
#define RECORD_PACKED_KERNEL_H

#include "record/packed/model.h"

/* What runs on from one column of a key to the next. */
struct key_stream {
    struct bit_reader in;
    size_t n_needed; /* a kernel may leave out the values after these; 0 for all */
    unsigned lanes[N_LANES];
    unsigned level;            /* of the last column that had residues */
    uint8_t classes[ROW_ROOM]; /* likewise; where it had none, whatever was there before */
};

/* Reads the residues of a column with `count` values, and gives the values. `out` and `neighbour`
 * have room for 4 more. `states` is NULL for code 0, and `neighbour` if there is none. */
typedef void column_kernel(struct key_stream *stream, const struct model *model,
                           const struct code_state *states, const uint64_t *neighbour, size_t count,
                           uint64_t *out);

column_kernel kernel_portable;

/* The fastest that this CPU can run. */
column_kernel *kernel_best(void);

/* For tests and benchmarks. */
void packed_decoder_use(struct packed_decoder *decoder, column_kernel *kernel);

ALWAYS_INLINE unsigned next_state(const struct code_state *state, uint64_t *word, size_t *at,
                                  uint8_t *symbol)
{
    unsigned n_bits = state->n_bits, next = state->next + (unsigned)low_bits(*word, n_bits);
    *symbol = state->symbol;
    *word >>= n_bits;
    *at += n_bits;
    return next;
}

/* The lanes share one stream of bits, but their table look-ups overlap. */
ALWAYS_INLINE void read_symbols(struct key_stream *stream, const struct code_state *states,
                                size_t count, uint8_t *restrict symbols)
{
    const uint8_t *data = stream->in.data;
    unsigned a = stream->lanes[0], b = stream->lanes[1], c = stream->lanes[2], d = stream->lanes[3];
    size_t at = stream->in.at;
    uint8_t *end = symbols + count / N_LANES * N_LANES;
    for (; symbols < end; symbols += N_LANES) {
        uint64_t word = bits_at(data, at);
        a = next_state(&states[a], &word, &at, symbols);
        b = next_state(&states[b], &word, &at, symbols + 1);
        c = next_state(&states[c], &word, &at, symbols + 2);
        d = next_state(&states[d], &word, &at, symbols + 3);
    }
    uint64_t word = bits_at(data, at);
    if (count % N_LANES > 0)
        a = next_state(&states[a], &word, &at, symbols);
    if (count % N_LANES > 1)
        b = next_state(&states[b], &word, &at, symbols + 1);
    if (count % N_LANES > 2)
        c = next_state(&states[c], &word, &at, symbols + 2);
    stream->lanes[0] = a;
    stream->lanes[1] = b;
    stream->lanes[2] = c;
    stream->lanes[3] = d;
    stream->in.at = at;
}

/* Turns the classes of the stream into residues. */
void read_residues(struct key_stream *stream, size_t count, uint64_t *out);

/* Turns the residues in out[1...] into values. */
void sum_residues(const struct model *model, const uint64_t *neighbour, size_t count,
                  uint64_t *out);

#endif
