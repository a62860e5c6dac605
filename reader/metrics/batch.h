/* Summarizes many runs, with one pass over each host. */
#ifndef READER_METRICS_BATCH_H
#define READER_METRICS_BATCH_H

#include "jobstats.h"

/* Gets either a summary, which it borrows and whose history may be NULL, or the run's failure.
 * Several threads may call it at once. A negative errno stops the work. */
typedef int summary_fn(void *context, size_t index, struct js_summary *summary,
                       const struct js_error *failure, struct js_error *error);

/* Calls `take` once for each of the runs, which are of one archive. ENOMEM and EREMOTEIO are
 * failures of the call, and not of a run. */
int summarize_runs(struct js_run *const *runs, size_t n_runs, summary_fn *take, void *context,
                   struct js_error *error);

/* js_run_summarize, for a run that has samples of its own. */
int summarize_samples(struct js_run *run, struct js_summary **summary, struct js_error *error);

#endif
