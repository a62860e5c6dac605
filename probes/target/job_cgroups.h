/* A job's processes on this node, from its cgroups. */
#ifndef PROBES_TARGET_JOB_CGROUPS_H
#define PROBES_TARGET_JOB_CGROUPS_H

#include "base/arena.h"
#include "base/error.h"
#include "probes/target/proc.h"

/* Start with a zeroed one. */
struct job_cgroups {
    ARRAY(const char *) folders; /* one for each hierarchy that has the job */
    struct arena memory;
};

/* Looks where the daemon does, by [cgroup] in the config file, which may be NULL.
 * -ESRCH if the job has no cgroup. Free it even after a failure. */
int job_cgroups_find(struct job_cgroups *cgroups, const char *job, const char *config,
                     struct js_error *error);

/* Adds the processes that are in them now, some more than once. 0 or -ENOMEM. */
int job_cgroups_processes(const struct job_cgroups *cgroups, struct pids *out);

/* Whether the scheduler has not removed them all yet. */
bool job_cgroups_exist(const struct job_cgroups *cgroups);

void job_cgroups_free(struct job_cgroups *cgroups);

#endif
