/* What the daemon's own sources count between two moments, summed up as a reader would. */
#ifndef DAEMON_CALIBRATE_COUNTING_H
#define DAEMON_CALIBRATE_COUNTING_H

#include "daemon/sampling/sampler.h"

/* Start with {.sources = SOURCES}. */
struct counting {
    struct source_set *sources;
    size_t n_cpus;
    ARRAY(uint64_t) before[N_CHECKS];
};

struct count {
    double amount;       /* NaN if it is unknown */
    const char *why_not; /* valid until the next counting_start */
    const char *bound;   /* as the table states it, or NULL */
};

/* False if memory ran out. */
bool counting_start(struct counting *counting);
void counting_stop(struct counting *counting, struct count counts[N_CHECKS]);
void counting_free(struct counting *counting);

#endif
