/* What each job used, from its cgroup. The cgroup exists in neither of Slurm's hooks, so it is
 * watched and read between samples, and its last figures are kept for the job's last sample. */
#include "base/text.h"
#include "daemon/cgroup/job_cgroups.h"
#include "daemon/common/clock.h"
#include "daemon/sources/sources.h"

#define EPILOG_WAIT "60"

/* Whatever jobs do, work between samples takes no more of a core than this, after a burst. */
#define MAX_LOAD "0.02"
#define BURST NS_PER_SECOND

struct cgroups {
    struct tenants tenants;
    struct rec_rows *table;
    int64_t rest_for_each_cost, paid_until;
};

static bool to_wait(const char *text, int64_t *wait)
{
    double seconds;
    if (!text_to_double(text, &seconds) || !(seconds >= 0 && seconds <= 1e9))
        return false;
    *wait = (int64_t)(seconds * 1e9);
    return true;
}

static bool to_rest(const char *text, int64_t *rest_for_each_cost)
{
    double load;
    if (!text_to_double(text, &load) || !(load >= 0.001 && load <= 1))
        return false;
    *rest_for_each_cost = (int64_t)(1 / load + 0.5);
    return true;
}

static int check_setting(const char *name, const char *value, struct js_error *error)
{
    int64_t number;
    if (text_equal(name, "max_load") && !to_rest(value, &number))
        return error_set(error, EINVAL, "'%s' is not a share of a core from 0.001 to 1", value);
    if (text_equal(name, "epilog_wait") && !to_wait(value, &number))
        return error_set(error, EINVAL, "'%s' is not a number of seconds", value);
    return cgroup_tree_check_setting(name, value, error);
}

static int cgroup_open(struct source *source, void *state)
{
    struct cgroups *cgroups = state;
    int result = cgroup_tree_open(source, &cgroups->tenants.tree);
    if (result < 0)
        return result;
    if (source_command_pid(source))
        return source_absent(source, "only one command is watched");
    to_wait(source_setting(source, "epilog_wait", EPILOG_WAIT), &cgroups->tenants.epilog_wait);
    to_rest(source_setting(source, "max_load", MAX_LOAD), &cgroups->rest_for_each_cost);
    source_poll_every(source, 1); /* for the jobs that are running already */
    cgroups->table = source_table(source, "job", usage_keys, USAGE_N_KEYS);
    return cgroups->table ? 0 : -EINVAL;
}

static void plan_next_poll(struct source *source, struct cgroups *cgroups)
{
    const struct watcher *watcher = &cgroups->tenants.tree.watcher;
    int64_t now = clock_steady(), next = tenants_next_look(&cgroups->tenants);
    int64_t rest_until = cgroups->paid_until - BURST * cgroups->rest_for_each_cost;
    /* Half of the burst is kept for the ends of jobs, which cannot be made up for. */
    cgroups->tenants.is_thrifty =
        cgroups->paid_until - now > BURST * cgroups->rest_for_each_cost / 2;
    if (rest_until > now && rest_until > next)
        next = rest_until;
    source_watch(source, rest_until > now ? -1 : watcher->ready);
    source_poll_every(source, !next ? 0 : (next > now ? next - now : 0) + NS_PER_MS);
    if (watcher->failure)
        source_warn(source, "cgroups cannot be watched, so short jobs may be missed; raise "
                            "fs.inotify.max_user_watches and max_user_instances");
}

static int cgroup_poll(struct source *source, void *state)
{
    struct cgroups *cgroups = state;
    int64_t now = clock_steady(), cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    int result = tenants_update(source, &cgroups->tenants, false);
    cgroups->paid_until =
        (cgroups->paid_until > now ? cgroups->paid_until : now) +
        cgroups->rest_for_each_cost * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    plan_next_poll(source, cgroups);
    return result;
}

/* A cgroup that is yet to come will count from 0. If it never comes, one value makes no total, and
 * the reader turns to the node's figures; so a repeated begin must not add a second. */
static void add_zeros(struct source *source, struct cgroups *cgroups, const struct source_job *job)
{
    struct rec_row row;
    if (!job->begins || job->ends || rec_fact(job->facts, ".cgroup_awaited") ||
        !source_row(source, cgroups->table, job->id, &row))
        return;
    for (size_t key = 0; key < USAGE_N_COUNTERS; key++)
        rec_row_set(row, key, 0);
    source_job_fact(source, job->id, ".cgroup_awaited", "yes");
}

static void add_row(struct source *source, struct cgroups *cgroups, struct tenant *tenant,
                    const struct source_job *job)
{
    struct rec_row row;
    if (!source_row(source, cgroups->table, tenant->id, &row))
        return;
    account_row(&tenant->account, row, job && job->ends);
    /* Version 1's hierarchies get the cgroup one after another. */
    for (size_t key = 0; key <= USAGE_OOM_KILLS && tenant->is_newborn; key++)
        if (!row.present[key] && (!job || (job->begins && job->origin == JOB_FOUND)))
            rec_row_set(row, key, 0);
    tenant->is_newborn = false;
    /* The reader takes a counter that the last sample lacks for a lower bound. */
    if (tenant->falls_short && job && job->ends)
        memset(row.present, 0, USAGE_N_COUNTERS);
}

static int cgroup_read(struct source *source, void *state)
{
    struct cgroups *cgroups = state;
    struct tenants *tenants = &cgroups->tenants;
    int result = tenants_update(source, tenants, true);
    plan_next_poll(source, cgroups);
    if (result < 0)
        return result;
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.count; i++) {
        struct tenant *tenant = tenants_find(tenants, jobs.items[i].id);
        if (tenant && (*tenant->account.folder.path || tenant->account.past.present[USAGE_USER]))
            add_row(source, cgroups, tenant, &jobs.items[i]);
        else
            add_zeros(source, cgroups, &jobs.items[i]);
    }
    /* Those that this read has begun. */
    for (size_t i = 0; i < tenants->list.count; i++)
        if (tenants->list.items[i]->tenancy == TENANT_OPEN && !tenants->list.items[i]->serial)
            add_row(source, cgroups, tenants->list.items[i], NULL);
    return 0;
}

static void cgroup_close(struct source *source, void *state)
{
    (void)source;
    tenants_free(&((struct cgroups *)state)->tenants);
}

const struct source_class cgroup_source = {
    .name = "cgroup",
    .about = "jobs' cgroups: their CPUs, CPU time, memory, I/O and pressure",
    .state_size = sizeof(struct cgroups),
    .may_block = true,
    .finds_jobs = true,
    .settings = "mount layout node epilog_wait max_load",
    .check_setting = check_setting,
    .open = cgroup_open,
    .read = cgroup_read,
    .poll = cgroup_poll,
    .close = cgroup_close,
};
