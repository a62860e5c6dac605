/* A scan under way, and how it is saved for a later one to go on from. */
#ifndef READER_RUNS_SCAN_STATE_H
#define READER_RUNS_SCAN_STATE_H

#include "reader/input/chunk_builder.h"
#include "reader/input/chunk_cache.h"
#include "reader/runs/steps.h"

struct scan {
    struct source *source;
    const struct scan_options *options;
    struct sample_file file;
    const char *stray_host; /* the first that does not belong in the file's folder */

    struct file_section *section;
    ARRAY(size_t) open; /* of the section's job sections */
    struct steps steps;
    bool was_marked, has_jobs;
    int64_t last_jobless; /* -1 if there was none */

    struct chunk_cache *cache; /* NULL if no samples are kept */
    struct chunk_builder builder;
    struct cached_samples kept;
};

/* Fills source->resume, if a later scan can go on from here. 0 or -ENOMEM. */
int scan_save(struct scan *scan);

/* Reads what follows the place in the file. 1, -ESTALE if it does not fit, or -ENOMEM. */
int scan_restore(struct scan *scan, struct codec *saved);

#endif
