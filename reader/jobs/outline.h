/* Groups the spans of a job into runs. */
#ifndef READER_JOBS_OUTLINE_H
#define READER_JOBS_OUTLINE_H

#include "reader/jobs/spans.h"

struct outline {
    struct js_run_info info;
    struct span *spans; /* one for each host, by name */
};

/* The runs of one job, or of all. Those of one job lie together, in order. */
struct outlines {
    ARRAY(struct outline) list;
    struct spans spans;
};

/* Fills zeroed outlines, which borrow from the inventory. 0 or -ENOMEM. */
int outlines_find(const struct inventory *inventory, const char *job, struct outlines *outlines);
void outlines_free(struct outlines *outlines);

#endif
