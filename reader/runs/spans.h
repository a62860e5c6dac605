/* Joins job_sections from a host's files into the spans that a job lasted there. */
#ifndef READER_RUNS_SPANS_H
#define READER_RUNS_SPANS_H

#include "reader/runs/inventory.h"

/* A file section that holds some of a span's samples. */
struct span_file {
    const char *path;
    size_t member;              /* of a tar file, from 1; else 0 */
    const char *name;           /* for messages */
    const char *full_name;      /* of the host, as its header has it */
    struct instant first, last; /* of the section, as far as it had been scanned */
    uint64_t offset;            /* in a live file, of a header before the span's samples; or 0 */
    bool is_troubled;           /* the scan found damage, which the run's problems name */
};

struct span {
    struct js_host_info info;
    const char *job;
    struct instant first, last;
    int64_t interval; /* 0 if unknown */
    bool open;        /* it has no end mark, and reaches the host's last sample */
    struct rec_facts facts;
    const struct span_file *files; /* by their first samples; copies may overlap */
    size_t n_files;
    size_t n_samples; /* exact, unless files overlap in part; then more */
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
