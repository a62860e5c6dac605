/* What metrics are made of: what a job held on each host, what was seen of it, and its signals. */
#ifndef READER_METRICS_FIGURES_H
#define READER_METRICS_FIGURES_H

#include "reader/metrics/coverage.h"

struct host_figures {
    bool has_data;
    struct holding held;
    struct coverage coverage;
    struct signal_reading *readings; /* one for each signal */

    /* NaN if unknown. */
    double memory_needed;      /* a limit that would have been enough */
    double stalled_seconds;    /* at the end, with under 1% of its earlier CPU time */
    double suspended_in_stall; /* of those; NaN if it is not known when the job was suspended */
};

/* Fills zeroed figures; free their readings even after a failure. Their text is borrowed from the
 * timeline. No table can be added to the totals after this. False if memory ran out. */
bool figures_read(struct host_figures *figures, struct host_totals *totals,
                  const struct js_run *run, const struct timeline *timeline, struct grid grid);

/* Of a built-in signal. */
static inline struct signal_reading *figures_reading(const struct host_figures *figures,
                                                     const struct host_totals *totals,
                                                     const char *name)
{
    return &figures->readings[signal_index(totals->plan->definitions, name)];
}

/* A value in each interval of a grid; NaN where it is unknown. */
struct course {
    struct grid grid;
    double (*value)(const void *context, size_t interval);
    const void *context;
};

/* The seconds from the first point after which the mean is under `share` of the mean before. */
double course_stalled_for(struct course course, double share);

#endif
