/* A perf group that is read at every sample, and that can stand aside for a job's own profiler. */
#ifndef DAEMON_PERF_COUNTER_H
#define DAEMON_PERF_COUNTER_H

#include "daemon/perf/group.h"

/* A zeroed one is closed. Times are nanoseconds. */
struct perf_meter {
    struct perf_group group;
    bool on_cpu, stands_aside;
    int64_t read_at;
    uint64_t enabled, running; /* as the kernel last gave them */
    uint64_t waited;           /* enabled time since the group last had its share */
    uint64_t stood_aside;
};

int perf_meter_open(struct perf_meter *meter, const struct perf_code *codes, size_t count,
                    struct perf_target target);

/* Reads it, and then leaves the counters to others until the next read if `stand_aside`. Such time
 * is reported as enabled but not running, which is how a reader sees lost coverage.
 * 0, or -errno if the group is lost and must be opened anew. */
int perf_meter_read(struct perf_meter *meter, bool stand_aside, struct perf_reading *reading);

/* Whether it has waited for the counters much longer than taking turns explains. */
bool perf_meter_starves(const struct perf_meter *meter);

#endif
