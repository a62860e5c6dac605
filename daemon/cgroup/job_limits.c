#include "daemon/cgroup/job_limits.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/names.h"

/* A job always gets the first. What it has beyond that counts against its user's and the node's. */
static const struct job_size OF_A_JOB = {.folders = 16, .pids = 64},
                             OF_A_USER = {.folders = 1024, .pids = 8192},
                             OF_THE_NODE = {.folders = 4096, .pids = 32768};

/* A user gets half of max_load. After so much CPU time beyond that, their jobs lose their early
 * checks, and then their watches. Both come before the node's own limit, which holds for all. */
#define USERS_IN_MAX_LOAD 2
#define BURST_OF_EARLY_CHECKS (250 * NS_PER_MS)
#define BURST_OF_EVENTS (400 * NS_PER_MS)

uint64_t job_limits_user_of(const struct source_job *job)
{
    const char *uid = rec_fact(job->facts, "uid"), *user = rec_fact(job->facts, "user");
    return uid ? names_hash(uid) : user ? names_hash(user) : job->serial;
}

static size_t excess(size_t count, size_t limit)
{
    return count > limit ? count - limit : 0;
}

void job_limits_set_room(const struct job_cgroup_set *set, struct job_cgroup *cgroup)
{
    struct job_size user = OF_A_USER, node = OF_THE_NODE;
    for (size_t i = 0; i < set->list.count; i++) {
        const struct job_cgroup *other = set->list.items[i];
        size_t folders = excess(other->totals.n_folders, OF_A_JOB.folders);
        size_t pids = excess(other->totals.pids.count, OF_A_JOB.pids);
        if (other == cgroup || !(folders || pids))
            continue;
        node = (struct job_size){excess(node.folders, folders), excess(node.pids, pids)};
        if (other->user == cgroup->user)
            user = (struct job_size){excess(user.folders, folders), excess(user.pids, pids)};
    }
    cgroup->totals.room = (struct job_size){OF_A_JOB.folders + MIN(user.folders, node.folders),
                                            OF_A_JOB.pids + MIN(user.pids, node.pids)};
}

void job_limits_set_pace(struct job_cgroup_set *set, struct job_cgroup *cgroup, int64_t now)
{
    int64_t cpu_time = load_owed(user_load(&set->user_loads, cgroup->user), now) /
                       (USERS_IN_MAX_LOAD * set->idle_per_cpu_time);
    cgroup->is_throttled = set->is_throttled || cpu_time > BURST_OF_EARLY_CHECKS;
    cgroup->totals.is_unwatched = cpu_time > BURST_OF_EVENTS;
}

void job_limits_charge(struct job_cgroup_set *set, const struct job_cgroup *cgroup, int64_t now,
                       int64_t cpu_time)
{
    load_add(user_load(&set->user_loads, cgroup->user), now,
             cpu_time * USERS_IN_MAX_LOAD * set->idle_per_cpu_time);
}
