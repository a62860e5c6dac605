/* A job's metrics over time. Hosts are added to running tallies, and need not be kept. */
#ifndef READER_METRICS_HISTORY_H
#define READER_METRICS_HISTORY_H

#include "reader/metrics/evaluate.h"

struct metric_history {
    struct tally *tallies; /* [interval][tally], until it is finished */
    uint32_t *n_hosts;     /* that each value rests on */
    double *values;        /* NULL unless it is over_time */
};

struct js_history {
    struct js_run *run;
    size_t most_intervals;
    int64_t *times;
    size_t n_times;
    struct metric_history *metrics;
    struct arena memory, tally_memory;
};

int history_new(struct js_run *run, size_t most_intervals, struct js_history **history,
                struct js_error *error);

/* Starts a reader, at the history's times, for an unaligned host. Threads may do so at once. */
int history_start_host(struct js_history *history, struct js_host *host,
                       const struct job_facts *facts, struct host_reader *reader,
                       struct js_error *error);

/* What a host adds to each metric. A zeroed one is empty. */
struct host_share {
    double **values; /* [metric], as evaluate_over_time gives them; NULL for nothing */
    struct arena memory;
};

/* Threads may do this at once too, which leaves little for history_add_host. False without memory.
 */
bool history_weigh_host(const struct js_history *history, const struct host_figures *host,
                        struct host_share *share);
void history_add_host(struct js_history *history, const struct host_share *share);

/* False if memory ran out. */
bool history_finish(struct js_history *history);

#endif
