/* Scans files on all cores, and tells whether they have changed since. */
#ifndef READER_JOBS_FILES_H
#define READER_JOBS_FILES_H

#include "reader/jobs/inventory.h"

enum {
    KEEP_BUDGET = 48 << 20 /* for scan_options */
};

/* Adds a source for each file, in order, followed by one for each member if it is a tar file. */
int scan_files(const struct stored_file *files, size_t n_files, const struct scan_options *options,
               const struct js_archive *archive, struct sources *sources, struct js_error *error);
void sources_free(struct sources *sources);

/* From its first sample to its last. Of a file that gave none, only its name can say. */
struct period source_period(const struct source *source);

/* Whether what it lacks, if it is damaged, could be of the period. */
bool source_is_near(const struct source *source, struct period period);

static inline uint64_t hash_mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* A number that changes when the file does. 0, which equals nothing, if it could not be examined,
 * or changed so lately that the next change might leave its times as they are. */
uint64_t file_stamp(const struct stored_file *file);

#endif
