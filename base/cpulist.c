#include "base/cpulist.h"

#include <ctype.h>
#include <stdlib.h>

static bool read_cpu(const char **text, unsigned long *cpu)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *cpu = strtoul(*text, &end, 10);
    *text = end;
    return *cpu < CPULIST_MAX;
}

bool cpulist_parse(struct cpulist *set, const char *text)
{
    while (*text && *text != '\n') {
        unsigned long first, last;
        if (!read_cpu(&text, &first))
            return false;
        last = first;
        if (*text == '-') {
            text++;
            if (!read_cpu(&text, &last) || last < first)
                return false;
        }
        for (unsigned long cpu = first; cpu <= last; cpu++)
            set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
        if (*text == ',')
            text++;
    }
    return true;
}

size_t cpulist_count(const struct cpulist *set)
{
    size_t count = 0;
    for (size_t i = 0; i < CPULIST_MAX / 64; i++)
        count += (size_t)__builtin_popcountll(set->words[i]);
    return count;
}
