/* Spells the entries of a packed file's index: all but the values. */
#ifndef RECORD_PACKED_INDEX_WRITER_H
#define RECORD_PACKED_INDEX_WRITER_H

#include <sys/types.h>

#include "record/packed/format.h"

/* A zeroed one is empty. */
struct index_writer {
    struct byte_writer entries; /* of the next head */
    struct byte_writer entry;   /* the one being made */
    struct byte_writer extras;  /* the jobs and marks of the block's samples */
    ARRAY(struct indexed_sample) samples;
    ARRAY(const struct rec_type *) types;
    ARRAY(struct indexed_job) jobs; /* of the last sample */
    size_t n_jobs;                  /* entries so far */
    struct rec_header header;
    struct arena memory, header_memory, jobs_memory;
    bool out_of_memory; /* sticky, like that of the byte writers */
};

/* Moves index->entry to index->entries. */
void index_end_entry(struct index_writer *index, enum entry_kind kind);

bool index_has_header(const struct index_writer *index, const struct rec_header *header);
bool index_has_jobs(const struct index_writer *index, const struct rec_sample *sample);

void index_add_header(struct index_writer *index, const struct rec_header *header);
void index_add_fault(struct index_writer *index, const struct packed_fault *fault, size_t sample);
void index_add_sample(struct index_writer *index, const struct rec_sample *sample);

/* The number of the type's entry, which is made if need be. -1 if memory ran out. */
ssize_t index_add_type(struct index_writer *index, const struct rec_type *type);

/* Starts a block's entry with the samples since the last one. Its tables are to follow. */
void index_start_block(struct index_writer *index);

void index_writer_free(struct index_writer *index);

#endif
