/* How long a job has been suspended. Slurm's proctrack/cgroup freezes the cgroup of each step.
 * Its other proctrack plugins, like other schedulers, send SIGSTOP to each process. */
#ifndef DAEMON_CGROUP_SUSPENSION_H
#define DAEMON_CGROUP_SUSPENSION_H

#include "daemon/cgroup/usage.h"

struct suspension_reading {
    uint64_t time, cpu_time; /* microseconds: since boot, and of the job */
    bool is_suspended;
};

/* Start with a zeroed one. */
struct suspension {
    uint64_t total; /* microseconds */
    struct suspension_reading last;
    double running_rate; /* the CPUs that it kept busy when it last ran */
};

/* Whether the job could have been suspended since the last reading, by its CPU time. */
bool suspension_is_likely(const struct suspension *suspension, struct suspension_reading now);
void suspension_add(struct suspension *suspension, struct suspension_reading now);

/* Whether the cgroup at the first `length` bytes of `path`, or one of its steps, is frozen. */
bool suspension_is_frozen(struct source *source, unsigned controllers, char path[PATH_MAX],
                          size_t length);
bool suspension_is_stopped(struct source *source, const pid_t *pids, size_t count);

/* As text, so that it outlasts the daemon; NULL if the job was never suspended. It is restored
 * after the first reading. */
enum {
    SUSPENSION_TEXT_SIZE = 3 * 21
};
const char *suspension_save(const struct suspension *suspension, char out[SUSPENSION_TEXT_SIZE]);
void suspension_restore(struct suspension *suspension, const char *saved);

#endif
