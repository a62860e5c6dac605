/* Loans of the hardware counters. A command holds one for as long as it keeps its connection open,
 * so the loan ends even if the command is killed. */
#ifndef DAEMON_CONTROL_LOANS_H
#define DAEMON_CONTROL_LOANS_H

#include "daemon/jobs/jobs.h"

struct loan {
    int fd;
    uid_t uid;
    uint64_t job; /* its serial */
};

/* A zeroed one is empty. */
struct loans {
    ARRAY(struct loan) open;
};

bool job_borrows(const struct job *job);

/* Keeps a copy of the connection's descriptor, and marks the job as one that borrows. */
int loans_add(struct loans *loans, struct jobs *jobs, struct job *job, int fd, uid_t uid,
              struct js_error *error);

/* Ends the loans whose connections have closed. True if a job has thereby stopped borrowing. */
bool loans_end_closed(struct loans *loans, struct jobs *jobs);

/* Unmarks the jobs that have no loan, as after a restart. True if there were any. */
bool loans_update_jobs(const struct loans *loans, struct jobs *jobs);

void loans_free(struct loans *loans);

#endif
