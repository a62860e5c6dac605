/* Reads the signals from a host's totals, each by the best recipe that gave something. */
#ifndef READER_METRICS_SIGNALS_H
#define READER_METRICS_SIGNALS_H

#include "reader/metrics/recipes.h"
#include "reader/series/timeline.h"

/* A signal on one host. A zeroed one is unknown. */
struct signal_reading {
    bool known, shared;
    bool unrecorded; /* it is unknown because the host does not record it at all */
    bool per_cpu, is_gauge;
    bool is_own;      /* it is counted for the job, and not for the node or its CPUs */
    bool lacks_rates; /* for some of the time, though its total includes that */
    enum js_bound bound;
    unsigned rank; /* of the recipe that settled it, from 1; 0 if none has */
    unsigned n_devices, n_idle_devices;
    const char *note; /* why it is unknown or not exact, or NULL */
    double time_spread;
    struct signal_part whole, latest;
    struct signal_part still; /* while the job used no CPU time */
    double span,
        missed_seconds; /* from the first sample to the last, and how much of it it lacks */

    /* Once the host's coverage has been applied. */
    double unseen;         /* the share of the job's time */
    bool has_other_doubts; /* it would be a bound even if all had been seen */
    bool is_cut;           /* as in struct coverage */

    struct signal_part *intervals; /* of the grid, if they were kept; borrowed from the totals */
};

/* Fills zeroed readings, one for each signal. No table can be added to the totals after this.
 * False if memory ran out. */
bool signals_read(struct host_totals *totals, const struct sample_counts *counts, struct grid grid,
                  struct signal_reading *readings);

/* Whether a job's own CPU time shows that nothing of it ran on the host. */
static inline bool ran_nothing(const struct signal_reading *cpu_time, int64_t interval)
{
    return cpu_time->known && cpu_time->is_own && !cpu_time->bound && cpu_time->whole.total == 0 &&
           2 * cpu_time->whole.seconds > (double)interval / 1e9;
}

/* The first reason stays. */
void reading_weaken(struct signal_reading *reading, enum js_bound bound, const char *why);

/* Why a signal is unknown. It may be borrowed from the timeline. */
const char *signal_why_unknown(const struct signal *signal, const struct timeline *timeline,
                               const struct signal_reading *reading);

#endif
