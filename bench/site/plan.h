/* The options that describe a simulated site. README.md says what they mean. */
#ifndef BENCH_SITE_PLAN_H
#define BENCH_SITE_PLAN_H

#include <stdint.h>

enum {
    MOST_CPUS = 512
};

/* It is saved as it lies in memory. Times are seconds. */
struct plan {
    uint64_t seed, start, interval, round, rotate_size;
    uint64_t hosts, cpus, job_seconds, widest, alike;
    uint64_t shared_hosts, shared_cpus, shared_job_seconds;
    uint64_t users, tiny, running, live, packed;
    uint64_t noise, slow_hosts, slow_percent, slow_in, slow_since, slow_until;
    uint64_t older_every, first_works, describe;
    uint64_t varied, gpu_hosts, silent_since;
    char cluster[32];
};

#endif
