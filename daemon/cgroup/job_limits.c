#include "daemon/cgroup/job_limits.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/names.h"

/* A job always gets the first. What it has beyond that counts against its user's and the node's. */
static const struct job_size OF_A_JOB = {.folders = 16, .pids = 64, .parts = 16, .threads = 64},
                             OF_A_USER = {.folders = 1024,
                                          .pids = 8192,
                                          .parts = 1024,
                                          .threads = 1024},
                             OF_THE_NODE = {
                                 .folders = 4096, .pids = 32768, .parts = 4096, .threads = 4096};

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

static struct job_size beyond(struct job_size size, struct job_size limit)
{
    return (struct job_size){excess(size.folders, limit.folders), excess(size.pids, limit.pids),
                             excess(size.parts, limit.parts), excess(size.threads, limit.threads)};
}

static struct job_size size_of(const struct job_totals *totals)
{
    return (struct job_size){totals->n_folders, totals->pids.count, totals->steps.n_parts,
                             totals->steps.threads.count};
}

void job_limits_set_room(const struct job_cgroup_set *set, struct job_cgroup *cgroup)
{
    struct job_size user = OF_A_USER, node = OF_THE_NODE;
    for (size_t i = 0; i < set->list.count; i++) {
        const struct job_cgroup *other = set->list.items[i];
        if (other == cgroup || !other->is_large)
            continue;
        struct job_size taken = beyond(size_of(&other->totals), OF_A_JOB);
        node = beyond(node, taken);
        if (other->user == cgroup->user)
            user = beyond(user, taken);
    }
    cgroup->totals.room = (struct job_size){OF_A_JOB.folders + MIN(user.folders, node.folders),
                                            OF_A_JOB.pids + MIN(user.pids, node.pids),
                                            OF_A_JOB.parts + MIN(user.parts, node.parts),
                                            OF_A_JOB.threads + MIN(user.threads, node.threads)};
}

bool job_limits_is_large(const struct job_cgroup *cgroup)
{
    struct job_size taken = beyond(size_of(&cgroup->totals), OF_A_JOB);
    return taken.folders || taken.pids || taken.parts || taken.threads;
}

void job_limits_note(struct source *source, struct job_cgroup *cgroup, const struct source_job *job)
{
    const struct job_steps *steps = &cgroup->totals.steps;
    const struct {
        bool is_reached;
        const char *text;
    } limits[] = {
        {cgroup->totals.lacks_room,
         "has more cgroups or processes than the sampler follows, so some of its programs and OOM "
         "kills may be missed; its CPU time and memory are whole"},
        {steps->lacks_parts || cgroup->may_lack_steps,
         "has steps or ranks that the sampler could not follow in full; its own CPU time and "
         "memory are whole"},
        {steps->has_folded, "has many short steps, so some are added up as the step 'other'"},
        {steps->lacks_threads,
         "has more threads than the sampler follows, so their waits are estimated from some"},
    };
    for (size_t i = 0; job && i < COUNT_OF(limits); i++) {
        if (limits[i].is_reached && !(cgroup->noted_limits >> i & 1)) {
            cgroup->noted_limits |= 1U << i;
            source_mark(source, REC_MARK_NOTE, job->id, "job %s %s", job->id, limits[i].text);
        }
    }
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
