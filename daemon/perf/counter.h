/* A perf group that is read at every sample, and that can pause for a job's own profiler. */
#ifndef DAEMON_PERF_COUNTER_H
#define DAEMON_PERF_COUNTER_H

#include "daemon/perf/group.h"

/* A zeroed one is closed. Times are nanoseconds. */
struct perf_counter {
    struct perf_group group;
    bool on_cpu, is_paused;
    int64_t read_at;
    uint64_t enabled, running; /* as the kernel last gave them */
    uint64_t waited;           /* enabled time since the group last had its share */
    uint64_t paused_time;
};

int perf_counter_open(struct perf_counter *counter, const struct perf_code *codes, size_t count,
                      struct perf_target target);

/* Reads it, and then leaves the counters to others until the next read if `paused`. Such time
 * is reported as enabled but not running, which is how a reader sees lost coverage.
 * 0, or -errno if the group is lost and must be opened anew. */
int perf_counter_read(struct perf_counter *counter, bool paused, struct perf_counts *counts);

/* Whether it has waited for the counters much longer than taking turns explains. */
bool perf_counter_is_starved(const struct perf_counter *counter);

#endif
