/* A run as the public header shows it. It owns all that it refers to. */
#ifndef READER_RUNS_RUN_H
#define READER_RUNS_RUN_H

#include <pthread.h>

#include "reader/runs/run_record.h"
#include "reader/runs/spill.h"

struct js_run {
    atomic_size_t references;
    struct js_archive *archive;
    struct js_run_info info;  /* as its handle sees it now */
    struct span *spans;       /* one for each host */
    struct run_record record; /* as the index has it */
    struct js_run_info *siblings;
    const char *step;                    /* NULL unless it is JOB.STEP */
    struct js_run *whole_job;            /* then the job, whose memory it uses */
    size_t n_bound_hosts, n_bound_cpus;  /* the hosts that name its CPUs, and all those CPUs */
    bool has_end;                        /* some host has its end mark */
    ARRAY(struct js_host_job) host_jobs; /* of a host:NAME; this and the next lie in `memory` */
    ARRAY(struct js_mark) job_marks;     /* their begins and ends, by time */
    const char *array;             /* the id of the array that it is, or is a task of; or NULL */
    const char *example_task;      /* of an array */
    struct rec_facts served_facts; /* this and the next are for a handle on the service */
    struct served_run *served;
    struct problems problems;
    struct arena memory;

    pthread_mutex_t times_lock;
    struct {
        int64_t *items;
        size_t count;
    } times[JS_ALIGN_NONE]; /* made when first needed */
    struct spill spill;
};

/* `all` are the runs of one id, in order, and lie in `memory`, which it takes over in any case.
 * -ENOENT, with no message, if the archive's view does not have the run. */
int run_new(struct js_archive *archive, const struct run_records *all, size_t index,
            struct arena *memory, struct js_run **run, struct js_error *error);

/* NULL without memory. */
struct js_run *run_new_empty(struct js_archive *archive);

struct js_run *run_ref(struct js_run *run);

bool run_is_shown(const struct js_archive *archive, const struct run_record *run);

/* For a viewer, takes out what may tell of other jobs: other hosts' files, and quotes from files.
 */
void run_censor_problems(const struct js_run *run, struct problems *problems);

/* For a viewer, takes the cause from a note that a source failed: it may name any job's cgroup, or
 * any mount. False if memory ran out. */
bool run_censor_marks(const struct js_run *run, struct js_mark *marks, size_t count,
                      struct arena *memory);

/* 0, or -ENODATA if the run was pruned, or is an array. */
int run_require_samples(const struct js_run *run, struct js_error *error);

#endif
