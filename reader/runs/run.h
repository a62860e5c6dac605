#ifndef READER_RUNS_RUN_H
#define READER_RUNS_RUN_H

#include <pthread.h>

#include "reader/runs/outline.h"
#include "reader/runs/spill.h"

struct js_run {
    atomic_size_t references;
    struct js_archive *archive;
    struct inventory *inventory;
    struct js_run_info info;
    struct span *spans;               /* one for each host */
    struct accounting_record booking; /* zeroed if there is none */
    struct js_run_info *siblings;
    struct problems problems;
    struct arena memory;
    const struct summary_entry *stored; /* as in its outline */
    struct bytes brief;                 /* its brief summary, if the list that gave it had that */

    pthread_mutex_t times_lock;
    struct {
        int64_t *items;
        size_t count;
    } times[JS_ALIGN_NONE]; /* made when first needed */
    struct spill spill;
};

/* `outline` must lie among its siblings, as struct outlines holds them. */
int run_new(struct js_archive *archive, struct inventory *inventory, const struct outline *outline,
            struct js_run **run, struct js_error *error);
struct js_run *run_ref(struct js_run *run);

/* 0, or -ENODATA if the run was pruned. */
int run_require_samples(const struct js_run *run, struct js_error *error);

/* How many threads it is worth reading the run's hosts with. */
size_t run_threads(const struct js_run *run);

bool span_overlaps(const struct span *span, const struct file_section *section);

#endif
