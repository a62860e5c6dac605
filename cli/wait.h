/* Waiting for a job's last samples. */
#ifndef CLI_WAIT_H
#define CLI_WAIT_H

#include "jobstats.h"

/* What the scheduler knows of it, if anything. */
struct expected {
    int64_t ended_after; /* a run that ended before this is an earlier one with the same id */
    unsigned n_tasks;    /* of an array; accounting learns of them one by one */
};

bool run_is_expected(const struct js_run *run, struct expected expected);

/* Until the steady time `deadline`; false if that came first. */
bool wait_for_job(struct js_archive *archive, const char *job, struct expected expected,
                  int64_t deadline);

#endif
