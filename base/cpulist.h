/* Sets of CPUs, in the kernel's list form: "0-3,8,10-11". */
#ifndef BASE_CPULIST_H
#define BASE_CPULIST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CPULIST_MAX = 8192
}; /* the kernel's largest NR_CPUS */

struct cpulist {
    uint64_t words[CPULIST_MAX / 64];
};

/* Adds the listed CPUs to *set. False if the text is not a list. */
bool cpulist_parse(struct cpulist *set, const char *text);
size_t cpulist_count(const struct cpulist *set);

static inline bool cpulist_has(const struct cpulist *set, size_t cpu)
{
    return cpu < CPULIST_MAX && (set->words[cpu / 64] >> cpu % 64 & 1);
}

#endif
