#include "reader/input/topology.h"

#include <stdio.h>
#include <string.h>

enum {
    LONGEST_LIST =
        4096 /* with some threads of each core offline, the list has a part for each core */
};

/* Takes the list at the start of the text, which may be NULL. */
static bool take_list(const char **text, struct cpulist *cpus)
{
    char list[LONGEST_LIST];
    size_t length = *text ? strcspn(*text, "; ") : 0;
    *cpus = (struct cpulist){0};
    if (!length || length >= sizeof list)
        return false;
    snprintf(list, sizeof list, "%.*s", (int)length, *text);
    *text += length + strspn(*text + length, " ");
    return cpulist_parse(cpus, list);
}

static const char *after(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    return at ? at + strlen(label) : NULL;
}

/* CPULIST_MAX if there is none from there on. */
static size_t next_cpu(const struct cpulist *cpus, size_t cpu)
{
    while (cpu < CPULIST_MAX && !cpulist_has(cpus, cpu))
        cpu = cpus->words[cpu / 64] >> cpu % 64 ? cpu + 1 : (cpu / 64 + 1) * 64;
    return cpu;
}

static void list_cores(struct topology *topology, uint16_t *cores, const char *lists)
{
    for (struct cpulist threads; take_list(&lists, &threads);) {
        size_t first = next_cpu(&threads, 0), count = 0;
        for (size_t cpu = first; cpu < topology->n_numbers; cpu = next_cpu(&threads, cpu + 1)) {
            cores[cpu] = (uint16_t)first;
            count++;
        }
        topology->n_threads = count > topology->n_threads ? count : topology->n_threads;
    }
}

/* All cores are taken to be numbered like the first: as 0,8 or as 0-1. */
static void infer_cores(struct topology *topology, uint16_t *cores, const struct cpulist *threads)
{
    size_t first = next_cpu(threads, 0), stride = next_cpu(threads, first + 1) - first;
    topology->n_threads = cpulist_count(threads);
    for (size_t cpu = 0; cpu < topology->n_numbers; cpu++)
        cores[cpu] = (uint16_t)(cpu - cpu % (stride * topology->n_threads) + cpu % stride);
}

/*     CPUs 0-15; NUMA nodes 0; first core 0,8 */
bool topology_read(struct topology *topology, struct rec_facts header, struct arena *memory)
{
    const char *text = rec_fact(header, "topology"), *lists = rec_fact(header, "cores");
    const char *all = after(text, "CPUs "), *first_core = after(text, "first core ");
    struct cpulist cpus, threads;
    if (!take_list(&all, &cpus))
        return true;
    *topology = (struct topology){cpulist_count(&cpus), .n_threads = 1};
    if (!lists && (!take_list(&first_core, &threads) || cpulist_count(&threads) < 2))
        return true;
    size_t n_numbers = 0;
    for (size_t cpu = next_cpu(&cpus, 0); cpu < CPULIST_MAX; cpu = next_cpu(&cpus, cpu + 1))
        n_numbers = cpu + 1;
    uint16_t *cores = arena_alloc(memory, n_numbers + 1, sizeof *cores);
    if (!cores)
        return false;
    for (size_t cpu = 0; cpu < n_numbers; cpu++)
        cores[cpu] = (uint16_t)cpu;
    topology->cores = cores;
    topology->n_numbers = n_numbers;
    if (lists)
        list_cores(topology, cores, lists);
    else
        infer_cores(topology, cores, &threads);
    return true;
}

size_t topology_count_cpus(struct rec_facts header)
{
    const char *all = after(rec_fact(header, "topology"), "CPUs ");
    struct cpulist cpus;
    return take_list(&all, &cpus) ? cpulist_count(&cpus) : 0;
}

size_t topology_count_cores(const struct topology *topology, const struct cpulist *cpus)
{
    struct cpulist cores = {0};
    for (size_t cpu = next_cpu(cpus, 0); cpu < CPULIST_MAX; cpu = next_cpu(cpus, cpu + 1)) {
        size_t core = topology_core(topology, cpu);
        cores.words[core / 64] |= UINT64_C(1) << core % 64;
    }
    return cpulist_count(&cores);
}
