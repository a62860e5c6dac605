/* Joins stretches from a host's files into the spans that a job lasted there. */
#ifndef READER_JOBS_SPANS_H
#define READER_JOBS_SPANS_H

#include "reader/jobs/inventory.h"

struct span {
    struct js_host_info info;
    const char *job;
    struct instant first, last;
    int64_t interval; /* 0 if unknown */
    bool open;        /* it has no end mark, and reaches the host's last sample */
    struct rec_facts facts;
};

struct spans {
    ARRAY(struct span) list;
};

/* The spans of these jobs, or of all for NULL, by job and then start. They borrow from the
 * inventory. 0 or -ENOMEM. */
int spans_find(struct inventory *inventory, const struct names *jobs, struct spans *spans);

/* Makes `span` reach to the end of a later one of the same host. */
void span_absorb(struct span *span, const struct span *later);

#endif
