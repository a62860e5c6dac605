/* What jobs may cost the daemon, so that one user's cannot crowd out the others'. */
#ifndef DAEMON_CGROUP_JOB_LIMITS_H
#define DAEMON_CGROUP_JOB_LIMITS_H

#include "daemon/cgroup/job_cgroups.h"

/* Tells a job's user from others. A job whose user is not known counts as a user by itself. */
uint64_t job_limits_user_of(const struct source_job *job);

/* Sets how much its next deep read may take. */
void job_limits_set_room(const struct job_cgroup_set *set, struct job_cgroup *cgroup);

/* Whether it takes more than any job may, and so some of its user's room. */
bool job_limits_is_large(const struct job_cgroup *cgroup);

/* Gives the job a note, once, for each limit that has cut something. `job` may be NULL. */
void job_limits_note(struct source *source, struct job_cgroup *cgroup,
                     const struct source_job *job);

/* Sets `is_throttled`, and whether it may have watches, from what its user has cost of late. */
void job_limits_set_pace(struct job_cgroup_set *set, struct job_cgroup *cgroup, int64_t now);

/* Counts the CPU time of a check that came early, or for an event, against its user. */
void job_limits_charge(struct job_cgroup_set *set, const struct job_cgroup *cgroup, int64_t now,
                       int64_t cpu_time);

#endif
