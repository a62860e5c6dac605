/* Consecutive raw samples of one file, by column. It is not changed once others refer to it. */
#ifndef READER_INPUT_CHUNK_H
#define READER_INPUT_CHUNK_H

#include <stdatomic.h>

#include "reader/input/input.h"
#include "reader/input/owner.h"
#include "reader/input/topology.h"
#include "record/packed/file.h"

/* The values that must be there. Others may be left out. */
struct wanted {
    const char *type; /* NULL for all, "" for none */
    const char *key;  /* of that type, as it is shown; NULL for all */
};

#define WANT_ALL ((struct wanted){NULL, NULL})

struct block_device {
    const char *name;      /* it may repeat */
    const uint8_t *listed; /* [row]: whether the sample has the device; NULL if all do */
    uint32_t tag;
};

/* One type's values, for the devices of any of the chunk's samples. */
struct block {
    const struct rec_type *type;
    bool from_tacc;
    enum device_scope scope;
    struct known_schema *known; /* NULL until it has been looked up */
    const uint8_t *read;        /* [row]: whether the sample has the type; NULL if all do */
    const struct block_device *devices;
    size_t n_devices;
    const struct packed_column *columns; /* [device * n_keys + key] */
    const bool *plain; /* [key], as series/plain.h explains; NULL if that is not known */
};

struct kept_sample {
    struct instant at;
    struct chunk *chunk;
    uint32_t row, n_types;
    const struct rec_mark *marks;
    size_t n_marks;
    const char *first_job; /* that it lists, or NULL */
    bool has_more_jobs;
    const char *const *only_for; /* if it is partial, its jobs and then NULL; else NULL */
    const char *shared_gpus; /* that several of its jobs have, with commas between them; or NULL */
};

/* A type's fact that says why it, or one of its keys, could not be recorded. */
struct missing {
    const char *type;
    struct rec_fact fact;
};

#define EVERY_ROW UINT32_MAX

struct chunk {
    atomic_size_t references;
    ARRAY(struct kept_sample) samples;
    ARRAY(struct block) blocks;
    ARRAY(struct missing) missing;
    struct topology topology;
    bool has_gpus;
    struct problems problems;
    ARRAY(uint32_t) problem_rows; /* for each problem, or EVERY_ROW */
    uint64_t offset;              /* in a live file, of the header before its samples; or 0 */
    struct chunk *lender;         /* whose values it borrows, or NULL */
    struct arena memory, columns; /* the second holds the blocks' columns, and their values */
};

struct chunk *chunk_new(void); /* NULL without memory */
struct chunk *chunk_ref(struct chunk *chunk);
void chunk_unref(struct chunk *chunk);

/* These give false if memory ran out. Note the types before the first sample, of which no
 * values are taken. */
bool chunk_add_sample(struct chunk *chunk, struct instant at, const struct rec_sample *sample);
bool chunk_note_type(struct chunk *chunk, const struct rec_type *type);
bool chunk_place_problems(struct chunk *chunk, uint32_t row); /* those that are new */

/* Devices times keys, of all its blocks. */
size_t chunk_width(const struct chunk *chunk);

static inline uint64_t block_value(const struct block *block, size_t cell, size_t row)
{
    return block->columns[cell].values ? block->columns[cell].values[row]
                                       : block->columns[cell].constant;
}

/* 0, 1 or REC_AFTER_UNKNOWN. */
static inline uint8_t block_presence(const struct block *block, size_t cell, size_t row)
{
    return block->columns[cell].present ? block->columns[cell].present[row] : 1;
}

/* Whether any of so many rows is set in a block's `read` or a device's `listed`. */
static inline bool any_row_set(const uint8_t *rows, size_t first, size_t count)
{
    while (rows && count && !rows[first + count - 1])
        count--;
    return count;
}

bool header_is_tacc(const struct rec_header *header);

/* False if it is a partial sample of other jobs. */
bool kept_sample_is_for(const struct kept_sample *sample, const char *job);

size_t kept_sample_size(const struct kept_sample *sample); /* in cells */

/* Whether nothing in two samples of one instant shows that they are not copies. */
bool kept_samples_agree(const struct kept_sample *a, const struct kept_sample *b);

#endif
