/* Which of a host's CPUs are threads of one core, as its files' headers say. */
#ifndef READER_INPUT_TOPOLOGY_H
#define READER_INPUT_TOPOLOGY_H

#include "base/arena.h"
#include "base/cpulist.h"
#include "record/record.h"

/* A zeroed one is unknown. */
struct topology {
    size_t n_cpus, n_threads; /* the second is the most on one core */
    const uint16_t *cores;    /* [CPU]: the first thread of its core; NULL if each has one */
    size_t n_numbers;         /* of CPUs in `cores` */
};

/* False if memory ran out. */
bool topology_read(struct topology *topology, struct rec_facts header, struct arena *memory);

/* 0 if the header does not say. */
size_t topology_count_cpus(struct rec_facts header);

static inline size_t topology_core(const struct topology *topology, size_t cpu)
{
    return cpu < topology->n_numbers ? topology->cores[cpu] : cpu;
}

/* How many cores the CPUs lie on. */
size_t topology_count_cores(const struct topology *topology, const struct cpulist *cpus);

#endif
