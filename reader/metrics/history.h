/* A job's metrics over time. Hosts are added to running tallies, and need not be kept. */
#ifndef READER_METRICS_HISTORY_H
#define READER_METRICS_HISTORY_H

#include "reader/metrics/evaluate.h"

struct metric_history {
    struct tally *tallies; /* [interval][tally], until it is finished */
    uint32_t *n_hosts;     /* that each value rests on */
    double *values;        /* NULL unless it is kept over time */
};

struct js_history {
    struct js_run *run;
    int64_t *times;
    size_t n_times;
    struct metric_history *metrics;
    struct arena memory, tally_memory;
};

enum {
    MOST_RUNNING_TIMES = 384
};

/* Intervals on multiples of the sampler's, long at first and short at the end. As the run goes on,
 * they only merge. It writes the times that it borrows. */
struct grid running_grid(const struct js_run_info *run, int64_t *times);

/* A run of one host keeps that host's times, so its history has none until history_set_times. */
int history_new(struct js_run *run, const struct summary_plan *plan, struct js_history **history,
                struct js_error *error);
bool history_set_times(struct js_history *history, const struct summary_plan *plan,
                       struct grid grid);
struct grid history_grid(const struct js_history *history);

/* What a host adds to each metric. A zeroed one is empty. */
struct host_share {
    double **values; /* [metric], as evaluate_over_time gives them; NULL for nothing */
    struct arena memory;
};

/* Threads may do this at once too, which leaves little for history_add_host. False without memory.
 */
bool history_weigh_host(const struct summary_plan *plan, const struct host_figures *host,
                        size_t n_intervals, struct host_share *share);
void history_add_host(struct js_history *history, const struct host_share *share);

/* False if memory ran out. */
bool history_finish(struct js_history *history);

#endif
