/* Records the scheduler's events on every CPU, through perf events of its own: no global tracing
 * state changes, and nothing outlasts the process. */
#ifndef PROBES_SCHED_RECORD_H
#define PROBES_SCHED_RECORD_H

#include "probes/sched/events.h"
#include "probes/target/target.h"

struct sched_sizes {
    size_t buffer;  /* for each CPU, a power of two; 0 to choose one */
    uint64_t files; /* the window ends when they hold so many bytes */
};

/* Fills a log that has been started, for the window of a target that is open. */
int sched_record(struct sched_log *log, struct target *target, struct sched_sizes sizes,
                 struct js_error *error);

#endif
