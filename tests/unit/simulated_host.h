/* A noisy, shared host, whose live file a test writes as far as it likes. */
#ifndef TESTS_SIMULATED_HOST_H
#define TESTS_SIMULATED_HOST_H

#include "base/file.h"
#include "bench/cluster/node.h"

enum {
    N_SIDE_JOBS = 6 /* "1" and up. Each has a CPU, and runs for a part of job "1000". */
};

struct simulated_host {
    struct bytes file; /* free its data */
    size_t n_samples;
};

/* `faults` is as in struct node_plan. */
struct simulated_host simulate_host(uint64_t seed, size_t number, size_t n_intervals,
                                    unsigned faults);

/* Makes FOLDER/nNUMBER/NAME hold the bytes from `from` to `to`, and gives its path until the next
 * call. */
const char *write_part(const char *folder, size_t number, const char *name,
                       const struct bytes *file, size_t from, size_t to);

#endif
