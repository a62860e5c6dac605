/* Runs a loop on all of the node's CPUs at once. */
#ifndef DAEMON_CALIBRATE_WORKERS_H
#define DAEMON_CALIBRATE_WORKERS_H

#include <stdatomic.h>

#include "base/error.h"
#include "daemon/calibrate/loops.h"

struct workers {
    struct worker *items; /* one for each CPU that is online */
    size_t count;
    double n_cores;            /* physical ones */
    int64_t cpu_time, elapsed; /* of all runs */
    const struct loop *loop;
    atomic_bool stopping;
};

/* In the loop's unit. */
struct work_done {
    double amount;
    int64_t cpu_time;
    double rate; /* of all CPUs together, in a second */
};

/* Fills a zeroed struct. Free it even after a failure. */
int workers_new(struct workers *workers, const char *root, struct js_error *error);
void workers_free(struct workers *workers);

int workers_run(struct workers *workers, const struct loop *loop, int64_t duration,
                struct work_done *done, struct js_error *error);

/* Whether memory loops have been through all of the memory. A page is placed, near its worker,
 * when it is first written. */
bool workers_have_memory(const struct workers *workers);

#endif
