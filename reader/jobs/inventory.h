/* The scans of all of an archive's files. */
#ifndef READER_JOBS_INVENTORY_H
#define READER_JOBS_INVENTORY_H

#include "reader/jobs/scan.h"

struct inventory {
    atomic_size_t references;
    ARRAY(struct source *) sources;        /* by path */
    ARRAY(struct chapter *) chapters;      /* by host, then time */
    ARRAY(const struct source *) troubled; /* the sources that have problems */
    struct arena memory;
};

/* `keep_job` and `thorough` are as in struct scan_options. */
int inventory_take(const struct js_archive *archive, const char *keep_job, bool thorough,
                   struct inventory **inventory, struct js_error *error);
struct inventory *inventory_ref(struct inventory *inventory);
void inventory_unref(struct inventory *inventory);

struct chapter_range {
    struct chapter *const *items;
    size_t count;
};

struct chapter_range inventory_host(const struct inventory *inventory, const char *host);

/* The length of the part of a host's name before its domain. */
size_t short_name_length(const char *name);

#endif
