/* The most memory that a job used, and may have used, from one sample to the next. */
#ifndef DAEMON_CGROUP_JOB_MEMORY_H
#define DAEMON_CGROUP_JOB_MEMORY_H

#include "daemon/cgroup/usage.h"
#include "record/memory_peak.h"

/* What is remembered of one cgroup. A zeroed one is that of a cgroup that has just been made. */
struct memory_history {
    struct memory_reading last;
    double most_cache, faulted;
    double waiting_peak;   /* a mark that memory.stat had not caught up with, or 0 */
    int64_t waiting_since; /* steady time */
};

struct job_memory {
    struct memory_history history;
    double used_max, needed; /* the owner clears them at each sample */
    bool unsaved;
};

/* Takes a reading that has USAGE_ANON and USAGE_SHMEM. */
void job_memory_add(struct job_memory *memory, const struct usage *usage);

/* After a cgroup's last reading, which is given again: there is no later one to wait for. */
void job_memory_settle(struct job_memory *memory, const struct usage *usage);

/* Its history as text, so that it outlasts the daemon; NULL if the text before will still do. */
enum {
    JOB_MEMORY_TEXT_SIZE = 4 * 22
};
const char *job_memory_save(struct job_memory *memory, char out[JOB_MEMORY_TEXT_SIZE]);

/* Takes the first reading of a cgroup anew, because the cgroup is older than the daemon. `saved` is
 * NULL if nothing is known of its past. */
void job_memory_resume(struct job_memory *memory, const struct usage *usage, const char *saved);

#endif
