/* A job's steps and ranks as rows of a sample. */
#ifndef DAEMON_CGROUP_STEP_ROWS_H
#define DAEMON_CGROUP_STEP_ROWS_H

#include "daemon/cgroup/steps.h"

struct step_tables {
    struct rec_rows *step, *rank, *program, *oom_kill;
    int64_t now; /* one steady time for all of a sample's rows, which makes them small */
    int failure; /* of rec_rows_add; the owner clears it */
};

bool step_tables_open(struct source *source, struct step_tables *tables);

/* Also forgets what the rows have told. `is_last` ends every part. */
void step_rows_add(struct step_tables *tables, struct job_steps *steps, const char *job,
                   bool is_last);

#endif
