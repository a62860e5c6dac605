/* One pass over a host, which digests all of its jobs that are wanted. */
#ifndef READER_METRICS_PASS_H
#define READER_METRICS_PASS_H

#include "reader/metrics/host_state.h"
#include "reader/metrics/running.h"

/* One host of one run. */
struct pass_job {
    struct js_run *run;
    size_t host;
    struct grid grid; /* as for digest_new */
    void *context;

    /* When it is finished, either a concluded digest or a failure. They are the caller's to free.
     */
    struct digest *digest;
    int failure;
    char *message;
};

/* What all passes of one call share. */
struct pass_plan {
    const struct summary_plan *summary;
    struct spilled_runs spill;

    /* Called from any thread, and for several jobs at once. A failure ends the pass. */
    int (*finish)(struct pass_job *job, struct js_error *error);

    const struct state_store *store; /* NULL unless the jobs are running */
    pthread_mutex_t *store_lock;
    uint64_t state_version;
};

/* It claims its memory from the loader's pool, and uses its share of that pool's threads. */
int pass_run(const struct pass_plan *plan, struct pass_job *jobs, size_t n_jobs,
             struct loader *loader, struct js_error *error);

#endif
