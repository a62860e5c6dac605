/* With --varied: people who each run a few kinds of job, and who repeat their mistakes. */
#ifndef BENCH_SITE_WORKLOADS_H
#define BENCH_SITE_WORKLOADS_H

#include "bench/site/schedule.h"

enum {
    GPUS_PER_HOST = 4
};

enum queue {
    QUEUE_WHOLE,
    QUEUE_GPU,
    QUEUE_SHARED,
    N_QUEUES
};

struct workload {
    enum queue queue;
    const char *user, *account, *name, *program;
    unsigned weight, widest;
    double hours;
    enum behaviour fault;
    double fault_share;              /* of its jobs */
    double memory_share, time_share; /* of what they ask for */
};

/* Gives the job a workload, a width, a length and perhaps a fault. */
void workload_draw(const struct plan *plan, enum queue queue, uint64_t *random, struct job *job,
                   double *seconds);

/* How busy a job's CPU or GPU is, from 0 to 1. `place` counts its hosts, from 0. */
double workload_cpu(const struct job *job, size_t place, size_t cpu, int64_t time);
double workload_gpu(const struct job *job, size_t gpu, int64_t time);
/* The share of its memory that it uses. */
double workload_memory(const struct job *job, int64_t time);

/* When a host dies and sends no more samples, or INT64_MAX. */
int64_t workload_host_end(const struct plan *plan, size_t host);

#endif
