#include <sched.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/cpulist.h"
#include "base/quantity.h"
#include "base/text.h"
#include "probes/compare/origin.h"

enum {
    LONGEST_FACT = 256
};

/* What follows the first label that starts a line; "" if none does. */
static const char *labelled(const char *path, const char *const *labels, char line[LONGEST_FACT])
{
    FILE *file = fopen(path, "re");
    const char *value = NULL;
    while (file && !value && fgets(line, LONGEST_FACT, file)) {
        line[strcspn(line, "\n")] = '\0';
        for (size_t i = 0; labels[i] && !value; i++)
            value = text_starts(line, labels[i]) ? line + strlen(labels[i]) : NULL;
    }
    if (file)
        (void)fclose(file);
    return value ? value : "";
}

bool machine_describe(struct arena *arena, struct result *result)
{
    struct utsname system = {0};
    cpu_set_t allowed[CPULIST_MAX / CPU_SETSIZE];
    char cpu[LONGEST_FACT], governor[LONGEST_FACT], cpus[16] = "", printable[LONGEST_FACT];
    uname(&system);
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0)
        snprintf(cpus, sizeof cpus, "%d", CPU_COUNT_S(sizeof allowed, allowed));
    struct spelt memory =
        spell_quantity((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE), "B");
    const char *facts[N_MACHINE_FACTS] = {
        system.nodename,
        labelled("/proc/cpuinfo",
                 (const char *[]){"model name\t: ", "cpu\t\t: ", "CPU part\t: ", NULL}, cpu),
        cpus,
        memory.text,
        system.machine,
        system.release,
        labelled("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor",
                 (const char *[]){"", NULL}, governor)};
    for (size_t i = 0; i < N_MACHINE_FACTS; i++) {
        text_printable(printable, sizeof printable, facts[i]);
        if (*printable && !(result->machine[i] = arena_strdup(arena, printable)))
            return false;
    }
    if (getloadavg(&result->load, 1) == 1)
        result->load /= (double)get_nprocs();
    return true;
}
