/* A job's peak of memory on a host, and the limit that would have been enough for it. The samples
 * give the signal `memory`; this adds what the kernel's own figures prove. */
#ifndef READER_METRICS_MEMORY_H
#define READER_METRICS_MEMORY_H

#include "reader/series/table.h"
#include "record/memory_peak.h"

/* Of the cgroup's readings so far. It starts as zeros. */
struct memory_totals {
    struct memory_reading last;
    int64_t last_time; /* 0 if the kernel's peak was never read */
    double proved;     /* by that peak, where the daemon did not count it itself */
    double needed, most_in_gaps;
    double at_first; /* with caches, in the first sample */
    bool counts_huge_pages;
};

/* Whether memory_follow reads this key of the type `job`. */
bool memory_needs_key(const char *name);

/* Adds a window of the type `job`. */
void memory_follow(struct memory_totals *totals, const struct js_table *table, int64_t interval);

struct host_figures;
struct host_totals;
struct js_run;
struct timeline;

/* Corrects the reading of `memory`, and sets `memory_needed`. */
void memory_conclude(struct host_figures *figures, const struct host_totals *totals,
                     const struct js_run *run, const struct timeline *timeline);

#endif
