/* What each job used, from its cgroup. The cgroup exists in neither of Slurm's hooks, so it is
 * watched and read between samples, and its last figures are kept for the job's last sample. */
#include "base/clock.h"
#include "base/text.h"
#include "daemon/cgroup/job_cgroups.h"
#include "daemon/cgroup/job_limits.h"
#include "daemon/cgroup/step_rows.h"
#include "daemon/sources/sources.h"

#define EPILOG_WAIT "60"

/* Whatever jobs do, work between samples takes no more of a core than this, after a burst. */
#define MAX_LOAD "0.02"
#define BURST NS_PER_SECOND

struct cgroup_state {
    struct job_cgroup_set set;
    struct rec_rows *table;
    struct step_tables steps;
    bool has_found_a_job, has_warned; /* of the jobs that hooks began */
    struct load load;
};

static bool parse_wait(const char *text, int64_t *wait)
{
    double seconds;
    if (!text_to_double(text, &seconds) || !(seconds >= 0 && seconds <= 1e9))
        return false;
    *wait = (int64_t)(seconds * 1e9);
    return true;
}

static bool parse_max_load(const char *text, int64_t *idle_per_cpu_time)
{
    double load;
    if (!text_to_double(text, &load) || !(load >= 0.001 && load <= 1))
        return false;
    *idle_per_cpu_time = (int64_t)(1 / load + 0.5);
    return true;
}

static int check_setting(const char *name, const char *value, struct js_error *error)
{
    int64_t number;
    if (text_equal(name, "max_load") && !parse_max_load(value, &number))
        return error_set(error, EINVAL, "'%s' is not a share of a core from 0.001 to 1", value);
    if (text_equal(name, "epilog_wait") && !parse_wait(value, &number))
        return error_set(error, EINVAL, "'%s' is not a number of seconds", value);
    return cgroup_tree_check_setting(name, value, error);
}

static int cgroup_open(struct source *source, void *state)
{
    struct cgroup_state *cgroups = state;
    int result = cgroup_tree_open(source, &cgroups->set.tree);
    if (result < 0)
        return result;
    if (source_command_pid(source))
        return source_absent(source, "only one command is watched");
    parse_wait(source_setting(source, "epilog_wait", EPILOG_WAIT), &cgroups->set.epilog_wait);
    parse_max_load(source_setting(source, "max_load", MAX_LOAD), &cgroups->set.idle_per_cpu_time);
    source_poll_every(source, 1); /* for the jobs that are running already */
    cgroups->table = source_table(source, "job", usage_keys, USAGE_N_KEYS);
    return cgroups->table && step_tables_open(source, &cgroups->steps) ? 0 : -EINVAL;
}

static void plan_next_poll(struct source *source, struct cgroup_state *cgroups)
{
    const struct watcher *watcher = &cgroups->set.tree.watcher;
    int64_t now = clock_steady(), next = job_cgroup_set_next_check(&cgroups->set);
    int64_t idle_until = cgroups->load.busy_until - BURST * cgroups->set.idle_per_cpu_time;
    /* Half of the burst is kept for the ends of jobs, which cannot be made up for. */
    cgroups->set.is_throttled =
        load_owed(&cgroups->load, now) > BURST * cgroups->set.idle_per_cpu_time / 2;
    if (idle_until > now && idle_until > next)
        next = idle_until;
    source_watch(source, idle_until > now ? -1 : watcher->ready);
    source_poll_every(source, !next ? 0 : (next > now ? next - now : 0) + NS_PER_MS);
    if (watcher->failure)
        source_warn(source, "cgroups cannot be watched, so short jobs may be missed; raise "
                            "fs.inotify.max_user_watches and max_user_instances");
}

static int cgroup_poll(struct source *source, void *state)
{
    struct cgroup_state *cgroups = state;
    int64_t now = clock_steady(), cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    int result = job_cgroup_set_update(source, &cgroups->set, false);
    load_add(&cgroups->load, now,
             cgroups->set.idle_per_cpu_time * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before));
    plan_next_poll(source, cgroups);
    return result;
}

/* A cgroup that is yet to come will count from 0. If it never comes, one value makes no total, and
 * the reader turns to the node's figures; so a repeated begin must not add a second. */
static void add_zeros(struct source *source, struct cgroup_state *cgroups,
                      const struct source_job *job)
{
    struct rec_row row;
    if (job->ends || rec_fact(job->facts, ".cgroup_awaited") ||
        !source_row(source, cgroups->table, job->id, &row))
        return;
    for (size_t key = 0; key < USAGE_N_COUNTERS; key++)
        rec_row_set(row, key, 0);
    rec_row_set(row, USAGE_SUSPENDED, 0);
    source_job_fact(source, job->id, ".cgroup_awaited", "yes");
}

/* Without PrologFlags=Contain, a job has no cgroup until it starts a step, and may never have one.
 * The node's figures are then those of other jobs. */
static void add_idle_row(struct source *source, struct cgroup_state *cgroups,
                         const struct source_job *job)
{
    unsigned unused = job_cgroup_set_unused(&cgroups->set, job);
    bool cpu = unused & (CONTROLLER_UNIFIED | CONTROLLER_CPUACCT);
    bool memory = unused & (CONTROLLER_UNIFIED | CONTROLLER_MEMORY);
    struct rec_row row;
    if (!(cpu || memory) || !source_row(source, cgroups->table, job->id, &row))
        return;
    const bool is_zero[USAGE_N_KEYS] = {
        [USAGE_USER] = cpu,       [USAGE_SYSTEM] = cpu,      [USAGE_ANON] = memory,
        [USAGE_SHMEM] = memory,   [USAGE_USED_MAX] = memory, [USAGE_OOM_KILLS] = memory,
        [USAGE_SUSPENDED] = true,
    };
    for (size_t key = 0; key < USAGE_N_KEYS; key++)
        if (is_zero[key])
            rec_row_set(row, key, 0);
    if (job->ends)
        source_mark(source, REC_MARK_NOTE, job->id,
                    "job %s started no step on this host; what ran outside Slurm, as by ssh, is "
                    "not counted",
                    job->id);
}

static void add_row(struct source *source, struct cgroup_state *cgroups, struct job_cgroup *cgroup,
                    const struct source_job *job)
{
    struct rec_row row;
    if (!source_row(source, cgroups->table, cgroup->id, &row))
        return;
    job_totals_row(&cgroup->totals, row, job && job->ends);
    step_rows_add(&cgroups->steps, &cgroup->totals.steps, cgroup->id, job && job->ends);
    job_limits_note(source, cgroup, job);
    job_cgroup_save(source, cgroup);
    /* Version 1's hierarchies get the cgroup one after another. */
    for (size_t key = 0; key <= USAGE_OOM_KILLS && cgroup->is_new; key++)
        if (!row.present[key] && (!job || (job->begins && job->origin == JOB_FOUND)))
            rec_row_set(row, key, 0);
    cgroup->is_new = false;
    /* The reader takes a counter that the last sample lacks for a lower bound. */
    if (cgroup->is_incomplete && job && job->ends)
        memset(row.present, 0, USAGE_N_COUNTERS);
}

/* One job may have started no step. But until one of the scheduler's jobs has had a cgroup, the
 * likely cause is that they lie elsewhere, or go by other ids. */
static void warn_of_missing_cgroups(struct source *source, struct cgroup_state *cgroups)
{
    struct source_jobs jobs = source_jobs(source);
    const char *lacking = NULL;
    for (size_t i = 0; i < jobs.count && !cgroups->has_found_a_job; i++) {
        const struct source_job *job = &jobs.items[i];
        if (job->origin != JOB_FROM_HOOK)
            continue;
        cgroups->has_found_a_job = job_cgroup_set_find(&cgroups->set, job->id) != NULL;
        if (!cgroups->has_warned && !job->begins &&
            (job->ends || clock_wall() - job->began > NS_PER_SECOND) &&
            !job_cgroup_set_unused(&cgroups->set, job))
            lacking = job->id;
    }
    if (cgroups->has_found_a_job && cgroups->has_warned) {
        cgroups->has_warned = false;
        source_warn(source, "%s", "");
    } else if (!cgroups->has_found_a_job && lacking) {
        cgroups->has_warned = true;
        source_warn(source,
                    "no cgroup was found for job %s, so jobs get the whole node's figures; see "
                    "Cgroups in the manual's schedulers.md",
                    lacking);
    }
}

static int cgroup_read(struct source *source, void *state)
{
    struct cgroup_state *cgroups = state;
    struct job_cgroup_set *set = &cgroups->set;
    int result = job_cgroup_set_update(source, set, true);
    plan_next_poll(source, cgroups);
    if (result < 0)
        return result;
    warn_of_missing_cgroups(source, cgroups);
    cgroups->steps.now = clock_steady();
    cgroups->steps.failure = 0;
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.count; i++) {
        if (!source_samples_job(source, &jobs.items[i]))
            continue;
        struct job_cgroup *cgroup = job_cgroup_set_find(set, jobs.items[i].id);
        if (cgroup && (*cgroup->totals.folder.path || cgroup->totals.past.present[USAGE_USER]))
            add_row(source, cgroups, cgroup, &jobs.items[i]);
        else if (jobs.items[i].begins)
            add_zeros(source, cgroups, &jobs.items[i]);
        else
            add_idle_row(source, cgroups, &jobs.items[i]);
    }
    /* Those that this read has begun or ended. */
    for (size_t i = 0; i < set->list.count; i++) {
        struct job_cgroup *cgroup = set->list.items[i];
        const struct source_job *job =
            cgroup->state == JOB_CGROUP_ENDING ? source_job_named(source, cgroup->id) : NULL;
        if ((cgroup->state == JOB_CGROUP_OPEN && !cgroup->serial) ||
            (job && !source_samples_job(source, job)))
            add_row(source, cgroups, cgroup, job);
    }
    return cgroups->steps.failure == -ENOMEM ? source_no_memory(source) : 0;
}

static void cgroup_close(struct source *source, void *state)
{
    (void)source;
    job_cgroup_set_free(&((struct cgroup_state *)state)->set);
}

const struct source_class cgroup_source = {
    .name = "cgroup",
    .about = "jobs' cgroups: their CPUs, CPU time, memory, I/O, pressure, steps and ranks",
    .state_size = sizeof(struct cgroup_state),
    .may_block = true,
    .finds_jobs = true,
    .settings = "mount layout node epilog_wait max_load launchers",
    .check_setting = check_setting,
    .open = cgroup_open,
    .read = cgroup_read,
    .poll = cgroup_poll,
    .close = cgroup_close,
};
