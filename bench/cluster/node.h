/* A simulated compute node with the devices of Stampede's, and about as much noise. */
#ifndef BENCH_CLUSTER_NODE_H
#define BENCH_CLUSTER_NODE_H

#include "record/catalog.h"
#include "record/rows.h"

struct node_plan {
    uint64_t seed;
    int64_t start, interval;
    size_t n_intervals, n_jobs; /* the jobs follow one another, with ids from 1000 */
    bool like_tacc;             /* TACC Stats' counters with control words, and its clock */
    unsigned faults;            /* in a thousand samples of a type, how many have one */
};

/* What really happened, over all jobs. Faults hide some of it from a reader. */
enum truth {
    TRUE_SAMPLES,
    TRUE_VALUES,
    TRUE_WRAPS,
    TRUE_CPU_TICKS,
    TRUE_CYCLES,
    TRUE_INSTRUCTIONS,
    TRUE_FLOPS,
    TRUE_MEMORY_BYTES,
    TRUE_ETHERNET_BYTES,
    TRUE_MEMORY_PEAK, /* the highest, where the rest are sums */
    N_TRUTHS
};

struct node;

/* It adds to `truths`, and borrows all three. NULL if memory ran out. */
struct node *node_new(const struct node_plan *plan, const struct catalog *types, size_t number,
                      uint64_t truths[N_TRUTHS]);
void node_free(struct node *node);

/* 1: *sample is set until the next call. 0: there are no more. Otherwise -errno. */
int node_next(struct node *node, const struct rec_sample **sample);

#endif
