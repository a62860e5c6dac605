/* The jobs that are open on this host. For the main thread; sources see snapshots. */
#ifndef DAEMON_JOBS_JOBS_H
#define DAEMON_JOBS_JOBS_H

#include "base/array.h"
#include "base/cpulist.h"
#include "base/error.h"
#include "base/hash_table.h"
#include "daemon/common/load.h"
#include "daemon/jobs/view.h"

enum {
    JOB_MAX_FACTS = 64,
    JOB_MAX_FACT_NAME = 63,
    JOB_MAX_FACT_VALUE = 32767, /* room for any list of CPUs */
};

/* A job's facts as snapshots share them, so that a change to one job copies no other's. */
struct shared_facts {
    unsigned holders;
    size_t count;
    struct rec_fact items[]; /* and then their text */
};

struct job {
    char *id;
    uint64_t serial;
    enum job_origin origin;
    int64_t began;
    bool begins, ends; /* the next sample is marked so */
    bool is_marked;    /* the next sample is taken for a mark or a loan of its own */
    bool reopens;      /* a source began it again before its last sample was taken */
    ARRAY(struct rec_fact) facts;
    struct shared_facts *shared; /* NULL if they have changed since the last snapshot */
    size_t n_recorded;           /* the facts that come first, whose names have no dot in front */
    ARRAY(pid_t) pids;
    struct load marks, loans; /* asked for by its user */
};

struct job_snapshot {
    struct source_jobs view;
    struct shared_facts **facts; /* of each job */
    struct hash_table by_id;
    struct cpulist others_cpus; /* that a partial sample leaves out */
    struct arena memory;
    unsigned holders;
};

/* A zeroed one is empty. */
struct jobs {
    ARRAY(struct job) open;
    ARRAY(char *) leftovers; /* see JOB_FACT_LEFTOVER */
    uint64_t last_serial;
    unsigned revision;
    bool unsaved;
    struct job_snapshot *snapshot;
};

void jobs_free(struct jobs *jobs);

int job_check_id(const char *id, struct js_error *error);
int job_check_fact(const char *name, const char *value, struct js_error *error);

/* A pointer to a job lasts until one is added or removed. NULL: not open; no memory. */
struct job *jobs_find(const struct jobs *jobs, const char *id);
struct job *jobs_add(struct jobs *jobs, const char *id, enum job_origin origin);
void jobs_remove(struct jobs *jobs, struct job *job);

void jobs_mark_begin(struct jobs *jobs, struct job *job);
void jobs_mark_end(struct jobs *jobs, struct job *job);
void jobs_mark(struct jobs *jobs, struct job *job);

/* Whether the next sample is the job's even if it is partial. */
static inline bool job_needs_sample(const struct job *job)
{
    return job->begins || job->ends || job->is_marked;
}

/* False if there was no room. */
bool jobs_set_fact(struct jobs *jobs, struct job *job, const char *name, const char *value);
bool jobs_set_pids(struct jobs *jobs, struct job *job, const pid_t *pids, size_t count);

static inline const char *job_fact(const struct job *job, const char *name)
{
    return rec_fact((struct rec_facts){job->facts.items, job->facts.count}, name);
}

void jobs_keep_leftover(struct jobs *jobs, const char *leftover);
void jobs_forget_leftover(struct jobs *jobs, const char *leftover);

/* Whether a begin, an end or a job's mark waits for its sample. */
bool jobs_need_sample(const struct jobs *jobs);

/* After a sample: closes the jobs that it ended. */
void jobs_after_sample(struct jobs *jobs);

/* A copy that never changes, shared until the jobs do. NULL if memory ran out. */
struct job_snapshot *jobs_snapshot(struct jobs *jobs);
void job_snapshot_release(struct job_snapshot *snapshot);

#endif
