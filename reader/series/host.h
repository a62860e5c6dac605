#ifndef READER_SERIES_HOST_H
#define READER_SERIES_HOST_H

#include "reader/series/gather.h"

struct js_host {
    struct js_run *run;
    struct timeline *timeline;
    struct alignment alignment;
    int64_t *own_times;
    struct type_names types;
    struct js_table **tables; /* for each type; NULL until it is asked for */
    struct wanted wanted;
    struct served_host *served; /* NULL unless it is from the service */
    struct arena memory;
};

struct host_request {
    struct js_run *run;
    enum js_align align;
    struct wanted wanted;
    bool may_page;               /* a large host goes in a temporary file */
    const struct period *period; /* or NULL for all its samples */
};

/* js_host_read_key, with a loader to reuse. */
int host_read(const struct host_request *request, size_t index, struct loader *loader,
              struct js_host **host, struct js_error *error);

/* All of a host's samples, as its rows. `wanted` names the type as it is stored. */
int host_read_timeline(const struct host_request *request, size_t index, struct loader *loader,
                       struct timeline **timeline, struct js_error *error);

/* False for a type that the handle's viewer may not see. */
bool host_shows_type(const struct js_host *host, const char *type);

/* The table of one of host->types, with all its devices: metrics are the same for every viewer. */
int host_table(struct js_host *host, size_t type, const struct js_table **table,
               struct js_error *error);

/* Frees a table early, for callers that go through the types one at a time. */
void host_drop_table(struct js_host *host, const char *type);

#endif
