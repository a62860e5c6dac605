/* The open jobs as a source sees them: a copy that does not change while the source runs. */
#ifndef DAEMON_JOBS_VIEW_H
#define DAEMON_JOBS_VIEW_H

#include <sys/types.h>

#include "record/record.h"

/* A node with more is crowded: a job's own samples are partial, and new jobs are read less often.
 */
enum {
    JOBS_WITHOUT_CROWD = 8
};

enum job_origin {
    JOB_FROM_HOOK, /* `jobstatsd begin`, even if a source had found it first */
    JOB_FROM_FILE, /* the job-id file */
    JOB_FOUND,     /* by another source */
};

struct source_job {
    const char *id;
    uint64_t serial; /* tells apart two runs with one id */
    enum job_origin origin;
    int64_t began;  /* nanoseconds since the epoch */
    bool begins;    /* this sample is its first */
    bool ends;      /* this sample is its last */
    bool is_marked; /* this sample is taken for a mark or a loan of its own */
    /* See docs/formats.md. Those whose name starts with a dot, such as ".cgroup", are for sources
     * only and are not recorded. All of them outlast a restart of the daemon. */
    struct rec_facts facts;
    const pid_t *pids; /* as a source last reported them */
    size_t n_pids;
};

struct source_jobs {
    const struct source_job *items;
    size_t count;
    const char *const *leftovers; /* of jobs that have ended; see JOB_FACT_LEFTOVER */
    size_t n_leftovers;
    unsigned revision; /* changes whenever anything above does */
};

/* Names what a job may leave behind that must not be taken for a new job. Unless it is empty, its
 * value outlasts the job and the daemon, until source_forget_leftover() or a reboot. */
#define JOB_FACT_LEFTOVER ".remains"

/* "yes" while one of the job's commands borrows the hardware counters of its CPUs. */
#define JOB_FACT_BORROWS ".borrows"

#endif
