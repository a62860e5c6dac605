/* The jobs that have cgroups on this host, and how their cgroups begin and end them. */
#ifndef DAEMON_CGROUP_JOB_CGROUPS_H
#define DAEMON_CGROUP_JOB_CGROUPS_H

#include "daemon/cgroup/job_totals.h"

enum tenancy {
    TENANT_UNCLAIMED, /* no job is open for it yet */
    TENANT_OPEN,
    TENANT_ENDING,    /* we have ended the job, and its last sample is to come */
    TENANT_DISMISSED, /* something else ended the job: its cgroup must not begin it again */
};

struct tenant {
    char id[REC_MAX_NAME + 1]; /* empty until it is known */
    enum tenancy tenancy;
    uint64_t serial; /* of its job; 0 until that has been seen open */
    struct account account;

    bool is_newborn;  /* we saw its cgroup come, and the job has had no sample since */
    bool is_done;     /* at the last look it had no process, but had had one */
    bool falls_short; /* a good part of its counts went unread */
    bool told_of_thrift;
    /* Steady times. */
    int64_t grew;     /* its cgroup, or one in it, came */
    int64_t looked;   /* its files were last read */
    int64_t occupied; /* it last had a process */
    int64_t next_look;
};

struct tenants {
    ARRAY(struct tenant *) list;
    struct cgroup_tree tree;
    int64_t epilog_wait; /* how long a job stays open with no process */
    bool is_thrifty;     /* new jobs get no more looks than old ones */
    bool has_scanned;
};

void tenants_free(struct tenants *tenants);

/* Reads the cgroups that are due or have had events, or for a sample all. Tells the daemon of jobs
 * that have begun and ended, and of their CPUs and processes. */
int tenants_update(struct source *source, struct tenants *tenants, bool for_sample);

/* The steady time at which a cgroup is next due, or 0. */
int64_t tenants_next_look(const struct tenants *tenants);

struct tenant *tenants_find(const struct tenants *tenants, const char *id);

#endif
