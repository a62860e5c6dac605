/* What metrics are made of: the facts of a run, and the figures of each host. */
#ifndef READER_METRICS_FIGURES_H
#define READER_METRICS_FIGURES_H

#include "reader/metrics/signals.h"

/* What the scheduler and the samples together say of a run. */
struct job_facts {
    size_t n_nodes;
    double elapsed, suspended;    /* seconds */
    double cores, memory_request; /* NaN unless the scheduler gave them */
};

struct job_facts job_facts_read(const struct js_run *run);

/* A fact that is a number, 0 or more; else NaN. */
double job_number(const struct js_run *run, const char *name);

struct host_figures {
    double cores;          /* the job's; 0 if unknown */
    double memory_request; /* for this host; NaN if unknown */
    bool has_data;
    bool partial;                    /* its samples miss much of the run */
    bool cores_shared;               /* other jobs may have had some of them */
    struct signal_reading *readings; /* one for each signal */
};

/* Fills zeroed figures; free their readings even after a failure. Their text is borrowed from the
 * timeline. No table can be added to the totals after this. False if memory ran out. */
bool figures_read(struct host_figures *figures, struct host_totals *totals,
                  const struct js_run *run, const struct timeline *timeline, struct grid grid);

#endif
