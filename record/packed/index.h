/* Reads the entries of a packed file's index, from its footer or from one head after another. */
#ifndef RECORD_PACKED_INDEX_H
#define RECORD_PACKED_INDEX_H

#include "record/packed/format.h"

/* Start with {.offset = SIGNATURE_SIZE}. */
struct packed_index {
    uint64_t offset; /* of what follows all that it has described so far */
    struct rec_facts origin;
    ARRAY(struct packed_block) blocks;
    ARRAY(struct packed_fault) faults;
    size_t n_samples;
    struct arena memory;

    const struct rec_header *header;
    ARRAY(const struct rec_type *) types;
    ARRAY(struct rec_job) jobs;
    const uint8_t *open_jobs;
    size_t n_open_jobs;
};

/* The bytes must last as long as the index. 0, -EBADMSG or -ENOMEM; after a failure the entries
 * before the bad one stand. */
int index_read(struct packed_index *index, const uint8_t *entries, size_t size);
void index_free(struct packed_index *index);

#endif
