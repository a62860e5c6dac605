/* Summarizes running jobs again and again, reading only the samples that are new. */
#ifndef READER_METRICS_RUNNING_H
#define READER_METRICS_RUNNING_H

#include "base/file.h"
#include "reader/metrics/batch.h"

/* Keeps a state for each host from one call to the next. The functions are called one at a time,
 * and return 0 or -errno. `get` leaves the size 0 if it has none. */
struct state_store {
    void *context;
    int (*get)(void *context, const char *host, struct bytes *state);
    int (*put)(void *context, const char *host, const void *state, size_t size);
};

/* As summarize_runs. Give it all running runs: a host's state forgets the others. The summaries
 * have `latest`, but count no corrections. With no store it is summarize_runs. */
int summarize_running(struct js_run *const *runs, size_t n_runs, const struct state_store *store,
                      summary_fn *take, void *context, struct js_error *error);

#endif
