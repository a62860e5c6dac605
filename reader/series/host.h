#ifndef READER_SERIES_HOST_H
#define READER_SERIES_HOST_H

#include "reader/series/align.h"

struct host_type {
    const char *name;
    struct js_table *table; /* NULL until it is asked for */
};

struct js_host {
    struct js_run *run;
    struct timeline timeline;
    struct alignment alignment;
    int64_t *own_times;
    ARRAY(struct host_type) types; /* by name */
    struct wanted wanted;
    ARRAY(struct js_mark) marks;
    struct problems problems;
    struct arena memory;
};

/* js_host_read_key, with a loader to reuse. */
int host_read(struct js_run *run, size_t index, enum js_align align, struct wanted wanted,
              struct loader *loader, struct js_host **host, struct js_error *error);

/* Frees a table early, for callers that go through the types one at a time. */
void host_drop_table(struct js_host *host, const char *type);

#endif
