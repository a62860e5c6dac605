/* Scans files on all cores, and tells whether they have changed since. */
#ifndef READER_RUNS_FILES_H
#define READER_RUNS_FILES_H

#include "reader/core/stamp.h"
#include "reader/runs/hosts.h"

struct sources {
    ARRAY(struct source *) list;
};

/* Adds a source for each file, in order, followed by one for each member if it is a tar file. */
/* `resumes` is NULL, or has for each file what an earlier scan gave, or nothing. */
int scan_files(const struct stored_file *files, const struct bytes *resumes, size_t n_files,
               const struct scan_options *options, const struct js_archive *archive,
               struct sources *sources, struct js_error *error);
void sources_free(struct sources *sources);

/* From its first sample to its last. Of a file that gave none, only its name can say. */
struct period source_period(const struct source *source);

#endif
