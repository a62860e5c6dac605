/* What one job has used, over all the cgroups that it has had on this host. Slurm may remove a
 * job's cgroup after each step, and make a new one that counts from 0. */
#ifndef DAEMON_CGROUP_JOB_TOTALS_H
#define DAEMON_CGROUP_JOB_TOTALS_H

#include "daemon/cgroup/job_memory.h"
#include "daemon/cgroup/layout.h"
#include "daemon/cgroup/steps.h"
#include "daemon/cgroup/suspension.h"

struct oom_count {
    uint64_t cgroup, kills;
};

struct job_size {
    size_t folders, pids, parts, threads;
};

/* Start with a zeroed one that has its folder, and do not move it. */
struct job_totals {
    struct job_folder folder;
    ino_t inodes[MOST_HIERARCHIES];    /* 0 where it has no cgroup */
    uint8_t read_from[USAGE_N_VALUES]; /* the hierarchy that each key of `latest` came from */
    struct usage latest;
    struct usage past; /* of cgroups that have gone */
    ARRAY(struct oom_count) ooms;
    uint64_t node_ooms;     /* when its steps were last searched for them */
    unsigned searches_done; /* since that changed */
    struct job_memory memory;
    struct suspension suspension;
    struct job_steps steps;

    /* For the next deep read. */
    struct job_size room;
    bool is_unwatched;
    bool had_event; /* since the last one */

    /* As of the last read. */
    bool exists;
    bool was_replaced;  /* by another cgroup of the same name */
    bool is_whole_job;  /* the cgroup will not come back once it has gone */
    bool levels_unseen; /* memory was read since the last job_totals_row */
    ARRAY(pid_t) pids;  /* in order */
    size_t n_folders;   /* in the hierarchy that has most */
    bool lacks_room;    /* so some of its folders or processes were not seen */
    struct watch_set watches;
    char *cpus;
    bool has_own_cpus;
};

/* Reads its files. A deep read also goes through the steps, for their figures, processes and
 * version 1's OOM kills, and renews the watches. */
int job_totals_read(struct source *source, struct cgroup_tree *tree, struct job_totals *totals,
                    bool deep);

/* The job's figures for a sample. */
void job_totals_row(struct job_totals *totals, struct rec_row row, bool is_last);

/* `past` as text, so that it outlasts the daemon. */
enum {
    JOB_TOTALS_TEXT_SIZE = USAGE_N_LASTING * 48
};
const char *job_totals_save(const struct job_totals *totals, char out[JOB_TOTALS_TEXT_SIZE]);
void job_totals_restore(struct job_totals *totals, const char *text);

/* After the first read of a cgroup that is older than the daemon. See job_memory_resume. */
void job_totals_resume_memory(struct job_totals *totals, const char *saved);

/* Text that tells its cgroup from a later one of the same name; empty if it has none. */
enum {
    JOB_TOTALS_IDENTITY_SIZE = MOST_HIERARCHIES * 21 + CGROUP_PATH_SIZE
};
const char *job_totals_identity(const struct job_totals *totals,
                                char out[JOB_TOTALS_IDENTITY_SIZE]);
bool job_totals_has_identity(const struct job_totals *totals, const char *identity);

void job_totals_free(struct cgroup_tree *tree, struct job_totals *totals);

#endif
