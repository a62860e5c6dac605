/* Divides the energy that a node used between two samples among the jobs that were open in both.
 * docs/hardware.md gives the rule. */
#ifndef DAEMON_SOURCES_ENERGY_SHARES_H
#define DAEMON_SOURCES_ENERGY_SHARES_H

#include "base/cpulist.h"
#include "daemon/source_api/source.h"

/* Joules since the last time that it was known. */
struct energy_used {
    bool is_known;
    double by_node;
    double by_gpus; /* the part that GPUs are known to have used */
};

struct job_total {
    uint64_t serial;
    double joules;
};

/* A job in the interval at hand. */
struct job_share {
    double joules; /* since it began */
    bool was_open, has_cpus;
    struct cpulist cpus;
    size_t n_gpus;
};

struct cpu_weight {
    uint64_t ticks; /* weighted, as last read */
    double weight;  /* in the interval at hand */
};

/* A zeroed one is ready to be opened. */
struct energy_shares {
    struct rec_rows *table;
    ARRAY(struct job_share) jobs;   /* in the order of source_jobs */
    ARRAY(struct job_total) totals; /* of the last sample's jobs */
    ARRAY(struct cpu_weight) cpus;
};

/* They return 0 or -errno. */
int energy_shares_open(struct source *source, struct energy_shares *shares);
int energy_shares_read(struct source *source, struct energy_shares *shares,
                       struct energy_used used);
void energy_shares_free(struct energy_shares *shares);

#endif
