/* How fast each host is in each job. Without the options for that, all are alike. */
#ifndef BENCH_SITE_SPEED_H
#define BENCH_SITE_SPEED_H

#include "bench/site/schedule.h"
#include "record/record.h"

/* The bits of --slow-in. */
enum slowness {
    SLOW_CLOCK = 1,
    SLOW_TASKS = 2
};

/* 1 is the usual speed. The job has its id and its start. */
double speed_factor(const struct plan *plan, const struct job *job, size_t host,
                    enum slowness kind);

/* Its CPUs and their model, for its headers. The text lies in `memory`. */
struct rec_facts speed_host_facts(const struct plan *plan, size_t host, struct arena *memory);

#endif
