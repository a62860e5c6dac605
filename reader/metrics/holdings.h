/* What a job held: in all, as its scheduler tells it, and on each host. Every metric and rule takes
 * it from here. docs/figures.md says why it is worked out so. */
#ifndef READER_METRICS_HOLDINGS_H
#define READER_METRICS_HOLDINGS_H

#include <math.h>

#include "reader/series/timeline.h"

/* What the scheduler and the samples together say of a run. */
struct job_facts {
    size_t n_nodes;
    double elapsed, suspended; /* seconds */
    bool has_length;           /* they are the scheduler's last word */
    bool was_resized;

    /* NaN unless the scheduler gave them. Of a resized job they are the most that it had. */
    double cores, memory_request, gpu_count;

    /* Only of an array. The time is the median of the tasks that completed. */
    size_t n_tasks, n_large_tasks;
    double task_time;
};

struct job_facts job_facts_read(const struct js_run *run);

/* Prologs and epilogs make a job's samples span up to this much more than its elapsed time. */
static inline double hook_seconds(double length)
{
    return fmax(60, 0.02 * length);
}

/* A fact that is a number, 0 or more; else NaN. */
double job_number(const struct js_run *run, const char *name);

/* What a host's samples say of it. An amount that is not known is NaN, and a count 0. */
struct host_evidence {
    const struct timeline *timeline;
    size_t n_recorded_cpus;
    bool has_own_time; /* the job's CPU time is counted apart from the node's */
    bool ran_nothing;
    double busy_cpus; /* on average */
    double memory_limit, node_memory;
};

/* On one host. What is not known is NaN. */
struct holding {
    double cpus;      /* that it was charged for */
    double cores;     /* the physical ones that those lie on */
    double allowed;   /* the CPUs that it could run on */
    double node_cpus; /* of the whole node */
    double memory, gpus;
    double least_memory; /* that it held, where `memory` is an upper bound */
    enum js_bound cores_bound, memory_bound;
    bool is_confined;      /* the work of the allowed CPUs is that of its own */
    bool is_even_share;    /* of the job's CPUs, since nothing says how many lay on this host */
    bool needs_all_hosts;  /* that share may be far off, and only the sum over the hosts is right */
    bool is_estimate;      /* not even that sum is, since the job was both resized and suspended */
    bool is_unknown;       /* the share is of no use */
    bool may_be_whole;     /* it may have had all the node's CPUs, if the charge counts cores */
    bool has_unknown_gpus; /* nothing says which of the node's GPUs were the job's */
    bool is_shared;        /* other jobs may have had some of its CPUs */
};

struct holding holding_read(const struct js_run *run, const struct job_facts *facts,
                            const struct host_evidence *evidence);

#endif
