/* What the kernel says of one process or thread, without a lock on its memory. Its arguments and
 * its environment are never read. */
#ifndef DAEMON_CGROUP_PROCESS_H
#define DAEMON_CGROUP_PROCESS_H

#include "base/cpulist.h"
#include "daemon/source_api/source.h"

enum {
    PROCESS_NAME_SIZE = 16,
    PROCESS_PRINTED_SIZE = 4 * PROCESS_NAME_SIZE, /* after text_printable */
};

struct process_stat {
    char name[PROCESS_NAME_SIZE]; /* never empty; any bytes */
    char state;
    pid_t parent;
    bool is_forked; /* it has not called exec */
    uint64_t threads, resident;
    uint64_t user, system, childrens_user, childrens_system; /* microseconds */
    int64_t start;                                           /* steady time */
};

/* Of the whole process, or with a `thread` that is not 0, of that. False if it has gone. */
bool process_read_stat(struct source *source, pid_t pid, pid_t thread, struct process_stat *stat);

/* Adds the CPUs that a thread may run on. */
void process_add_cpus(struct source *source, pid_t thread, struct cpulist *cpus);

#endif
