/* Slurm's accounting of the simulated jobs, as `sacct -P` prints it. */
#ifndef BENCH_SITE_ACCOUNTING_H
#define BENCH_SITE_ACCOUNTING_H

#include "bench/site/schedule.h"

/* Adds the jobs that end from `since` to before `until` to the file of the day of their end. */
void accounting_write(const struct plan *plan, const struct schedule *schedule, int64_t since,
                      int64_t until);

#endif
