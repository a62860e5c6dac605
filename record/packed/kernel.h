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

/* Turns the classes of the stream into residues. */
void read_residues(struct key_stream *stream, size_t count, uint64_t *out);

/* Turns the residues in out[1...] into values. */
void sum_residues(const struct model *model, const uint64_t *neighbour, size_t count,
                  uint64_t *out);

#endif
