/* Processes and threads, as /proc shows them. */
#ifndef PROBES_TARGET_PROC_H
#define PROBES_TARGET_PROC_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/file.h"

enum {
    PROC_MAX_FILE = 64 << 20
};

struct pids {
    ARRAY(pid_t) list;
};

/* Reads one of the kernel's files, which do not tell their size. 0 or -errno. */
int proc_read(struct bytes *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds the entries of a folder that are numbers. A folder that has gone has none. 0 or -ENOMEM. */
int proc_list(struct pids *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

struct proc_status {
    pid_t process; /* differs from the id that was asked for if that is a thread's */
    pid_t parent;
    bool has_ended;
};

/* False if there is no such process. */
bool proc_status(pid_t pid, struct proc_status *status);

/* Adds all descendants of the processes in the list to it. 0 or -ENOMEM. */
int proc_add_descendants(struct pids *family);

bool pids_has(const struct pids *pids, pid_t pid);

/* Sorts them, and drops repeats. */
void pids_sort(struct pids *pids);

#endif
