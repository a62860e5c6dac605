/* Which job a cgroup is of. */
#ifndef DAEMON_CGROUP_JOB_ID_H
#define DAEMON_CGROUP_JOB_ID_H

#include "daemon/cgroup/job_totals.h"

/* False if it cannot be told yet. Nothing that a job's user can choose is believed. */
bool cgroup_job_id(struct source *source, const struct cgroup_tree *tree,
                   const struct job_totals *totals, char id[REC_MAX_NAME + 1]);

#endif
