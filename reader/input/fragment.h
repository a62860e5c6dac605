/* Raw samples of one job from one file, kept in memory. It is not changed once filled. */
#ifndef READER_INPUT_FRAGMENT_H
#define READER_INPUT_FRAGMENT_H

#include "reader/input/input.h"
#include "record/packed.h"

/* The values that must be there. Others may be left out. */
struct wanted {
    const char *type; /* NULL for all, "" for none */
    const char *key;  /* of that type, as it is shown; NULL for all */
};

#define WANT_ALL ((struct wanted){NULL, NULL})

/* A type with a list of devices. Samples share one for as long as both stay the same. */
struct shape {
    const struct rec_type *type;
    const char *const *devices;
    size_t n_devices;
    bool from_tacc;
};

/* One type's values, by [device * n_keys + key]. Either they are those of one sample, or they are
 * columns that many samples share. */
struct block {
    const struct shape *shape;
    const uint64_t *values;
    const uint8_t *present;              /* NULL if all are */
    const struct packed_column *columns; /* in place of those two */
};

struct kept_sample {
    struct instant at;
    const struct block *blocks;
    size_t n_blocks;
    const struct rec_mark *marks;
    size_t n_marks;
    uint32_t row; /* in the blocks' columns */
    bool has_other_jobs;
};

static inline uint64_t block_value(const struct block *block, size_t cell, size_t row)
{
    if (!block->columns)
        return block->values[cell];
    return block->columns[cell].values ? block->columns[cell].values[row]
                                       : block->columns[cell].constant;
}

/* 0, 1 or REC_AFTER_UNKNOWN. */
static inline uint8_t block_presence(const struct block *block, size_t cell, size_t row)
{
    if (!block->columns)
        return block->present ? block->present[cell] : 1;
    return block->columns[cell].present ? block->columns[cell].present[row] : 1;
}

struct fragment {
    ARRAY(struct kept_sample) samples;
    ARRAY(const struct rec_type *) incomplete_types; /* those whose facts say what is missing */
    struct problems problems;
    struct arena memory;
    struct packed_file
        *file; /* that its types lie in, if it has columns; only its index is there */

    ARRAY(struct fragment_slot) slots;
    unsigned generation;
};

/* Keeps the input's current sample, with the tables that were read. 0 or -ENOMEM. */
int fragment_add(struct fragment *fragment, const struct input *input, const char *job);
int fragment_add_bare(struct fragment *fragment, const struct input *input,
                      const char *job);        /* with no tables */
void fragment_free(struct fragment *fragment); /* frees the pointer too */

bool header_is_tacc(const struct rec_header *header);

size_t kept_sample_size(const struct kept_sample *sample); /* in cells */

/* Whether nothing in two samples of one instant shows that they are not copies. */
bool kept_samples_agree(const struct kept_sample *a, const struct kept_sample *b);

#endif
