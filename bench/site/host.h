/* The samples of one simulated host, as jobstatsd would take them. */
#ifndef BENCH_SITE_HOST_H
#define BENCH_SITE_HOST_H

#include <stdio.h>

#include "bench/site/schedule.h"
#include "record/catalog.h"
#include "record/rows.h"

#define TRUTH_COLUMNS \
    "job,raw_id,host,user,account,behaviour,start,end,cores,cpu_seconds,flops,memory_peak\n"

struct simulated_host;

/* It borrows all three. */
struct simulated_host *simulated_host_new(const struct plan *plan, const struct schedule *schedule,
                                          const struct catalog *types, size_t number);
void simulated_host_free(struct simulated_host *host);

/* All that changes from sample to sample. Copying it back in returns the host to that moment. */
void *simulated_host_state(struct simulated_host *host, size_t *size);

int64_t simulated_host_next_time(const struct simulated_host *host);

/* Valid until the next call. Each job that it ends gets a row in `truth`, unless that is NULL. */
const struct rec_sample *simulated_host_sample(struct simulated_host *host, FILE *truth);

#endif
