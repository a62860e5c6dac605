/*   4711 (a) b c) R 4700 4711 4700 0 -1 4194304 310 0 0 0 1205 17 0 0 20 0 4 0 8812345 ... */
#include "daemon/cgroup/process.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/common/scan.h"

/* As proc(5) numbers them. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_USER = 14,
    FIELD_SYSTEM = 15,
    FIELD_CHILDRENS_USER = 16,
    FIELD_CHILDRENS_SYSTEM = 17,
    FIELD_THREADS = 20,
    FIELD_START = 22,
    FIELD_RESIDENT = 24,
};

#define FORKED_WITHOUT_EXEC 0x40 /* the kernel's PF_FORKNOEXEC */

/* The name may hold brackets, spaces and newlines. */
bool process_read_stat(struct source *source, pid_t pid, pid_t thread, struct process_stat *stat)
{
    const char *text =
        thread ? source_read_whole(source, "/proc/%d/task/%d/stat", (int)pid, (int)thread)
               : source_read_whole(source, "/proc/%d/stat", (int)pid);
    const char *first = text ? strchr(text, '(') : NULL, *last = first ? strrchr(first, ')') : NULL;
    uint64_t fields[FIELD_RESIDENT + 1] = {0};
    const char *at = last;
    for (int i = FIELD_STATE; at && i <= FIELD_RESIDENT; i++) {
        const char *number = at = strchr(at + 1, ' ');
        if (number)
            scan_u64(&number, &fields[i]);
    }
    if (!at)
        return false;
    uint64_t tick = 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    *stat = (struct process_stat){
        .name = "?",
        .state = last[2],
        .parent = (pid_t)fields[FIELD_PARENT],
        .is_forked = fields[FIELD_FLAGS] & FORKED_WITHOUT_EXEC,
        .threads = fields[FIELD_THREADS],
        .resident = fields[FIELD_RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE),
        .user = fields[FIELD_USER] * tick,
        .system = fields[FIELD_SYSTEM] * tick,
        .childrens_user = fields[FIELD_CHILDRENS_USER] * tick,
        .childrens_system = fields[FIELD_CHILDRENS_SYSTEM] * tick,
        .start = (int64_t)(fields[FIELD_START] * tick * 1000 & INT64_MAX),
    };
    if (last > first + 1)
        snprintf(stat->name, sizeof stat->name, "%.*s", (int)(last - first - 1), first + 1);
    return true;
}

void process_add_cpus(struct source *source, pid_t thread, struct cpulist *cpus)
{
    static const char label[] = "\nCpus_allowed_list:";
    if (!source_is_live(source)) {
        char *at = source_read_whole(source, "/proc/%d/status", (int)thread);
        if (at && (at = strstr(at, label)) && (at = strpbrk(at, "0123456789"))) {
            at[strcspn(at, "\n")] = '\0';
            cpulist_parse(cpus, at);
        }
        return;
    }
    unsigned long mask[CPULIST_MAX / LONG_WIDTH];
    if (sched_getaffinity(thread, sizeof mask, (cpu_set_t *)mask) == 0)
        for (size_t i = 0; i < COUNT_OF(mask); i++)
            cpus->words[i * LONG_WIDTH / 64] |= (uint64_t)mask[i] << i * LONG_WIDTH % 64;
}
