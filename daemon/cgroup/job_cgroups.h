/* The jobs that have cgroups on this host, and how their cgroups begin and end them. */
#ifndef DAEMON_CGROUP_JOB_CGROUPS_H
#define DAEMON_CGROUP_JOB_CGROUPS_H

#include "daemon/cgroup/job_totals.h"
#include "daemon/common/load.h"

enum job_cgroup_state {
    JOB_CGROUP_UNASSIGNED, /* no job is open for it yet */
    JOB_CGROUP_OPEN,
    JOB_CGROUP_ENDING, /* we have ended the job, and its last sample is to come */
    JOB_CGROUP_ENDED,  /* something else ended the job: its cgroup must not begin it again */
};

struct job_cgroup {
    char id[REC_MAX_NAME + 1]; /* empty until it is known */
    enum job_cgroup_state state;
    uint64_t serial; /* of its job; 0 until that has been seen open */
    uint64_t user;   /* see job_limits_user_of */
    struct job_totals totals;

    bool is_new;         /* we saw its cgroup come, and the job has had no sample since */
    bool was_there;      /* its cgroup is older than the daemon */
    bool is_done;        /* at the last check it had no process, but had had one */
    bool is_incomplete;  /* a good part of its counts went unread */
    bool is_throttled;   /* it gets no more checks than an old job */
    bool is_reported;    /* its job has been told of its last check */
    bool is_large;       /* see job_limits_is_large */
    bool may_lack_steps; /* they came while it was throttled */
    bool noted_throttling;
    unsigned noted_limits; /* a bit for each */
    /* Steady times. */
    int64_t grew;      /* its cgroup, or one in it, came */
    int64_t checked;   /* its files were last read */
    int64_t last_busy; /* it last had a process */
    int64_t next_check;
};

struct job_cgroup_set {
    ARRAY(struct job_cgroup *) list;
    struct cgroup_tree tree;
    int64_t epilog_wait; /* how long a job stays open with no process */
    bool is_throttled;   /* new jobs get no more checks than old ones */
    int64_t idle_per_cpu_time;
    struct user_loads user_loads;
    int64_t scan_due; /* the steady time until which a search for cgroups is put off, or 0 */
    bool has_scanned, has_taken_over;
    uint64_t unwatched_serial; /* jobs up to this one may have had a cgroup that was not seen */
};

void job_cgroup_set_free(struct job_cgroup_set *set);

/* Reads the cgroups that are due or have had events, or for a sample those of its jobs.
 * Tells the daemon of jobs
 * that have begun and ended, and of their CPUs and processes. */
int job_cgroup_set_update(struct source *source, struct job_cgroup_set *set, bool for_sample);

/* Sets the facts from which another jobstatsd can go on after this sample. */
void job_cgroup_save(struct source *source, struct job_cgroup *cgroup);

/* For a job that has had no cgroup: the controllers that it would surely have had if it had started
 * a step here, or 0 if that is in doubt. */
unsigned job_cgroup_set_unused(const struct job_cgroup_set *set, const struct source_job *job);

/* The steady time at which a cgroup is next due, or 0. */
int64_t job_cgroup_set_next_check(const struct job_cgroup_set *set);

struct job_cgroup *job_cgroup_set_find(const struct job_cgroup_set *set, const char *id);

#endif
