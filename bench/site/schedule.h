/* Which jobs run where and when. A later end only adds jobs. */
#ifndef BENCH_SITE_SCHEDULE_H
#define BENCH_SITE_SCHEDULE_H

#include "base/array.h"
#include "bench/site/plan.h"

enum {
    MEMORY_PER_CPU = 900 << 20 /* that a job asks for */
};

enum behaviour {
    HEALTHY,
    IDLE,
    ONE_CORE, /* only the first CPU of each host works */
    /* The rest come only with --varied. */
    FEW_CORES,
    FIRST_HOST,
    STALLS,
    LAST_HOST_STALLS,
    LEAKS,
    TIMES_OUT,
    ONE_GPU,
    SLOW_INPUT
};

struct job {
    int64_t start, end;       /* nanoseconds */
    uint32_t id, array, task; /* `array` is 0 if it is not an array's task */
    uint32_t first_host;      /* in the schedule's `job_hosts` */
    uint32_t n_hosts, user;
    uint16_t first_cpu, n_cpus; /* on each host */
    float load, memory_share;
    enum behaviour behaviour;
    bool is_shared, fails;

    /* With --varied; else 0. */
    const struct workload *workload;
    const char *state;         /* that it ends in, unless it completes or just fails */
    float turn;                /* the share of its time after which its fault sets in */
    uint32_t wait, time_limit; /* seconds; the first is how long its hosts stand idle before it */
    uint16_t n_gpus;           /* on each host */
};

typedef ARRAY(uint32_t) number_list;

struct schedule {
    ARRAY(struct job) jobs;
    number_list job_hosts;
    number_list *host_jobs; /* for each host, in order of start; the shared hosts come last */
    size_t n_hosts;
};

struct label {
    char text[24];
};

struct job_labels {
    struct label id, raw_id, user, uid, account, name, cpus;
    const char *partition, *program;
};

/* It has every job that starts before `end`, and may have a few more. */
struct schedule schedule_make(const struct plan *plan, int64_t end);
void schedule_free(struct schedule *schedule);

struct label schedule_host_name(const struct plan *plan, size_t host);
struct job_labels schedule_labels(const struct job *job);

#endif
