#include "daemon/cgroup/job_cgroups.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "daemon/common/clock.h"

/* A new step is looked at often, or a short job's memory would go unseen. */
#define SHORTEST_PERIOD (8 * NS_PER_MS)
#define LONGEST_PERIOD (512 * SHORTEST_PERIOD)
#define LOOKS_FOR_EACH_AGE 4
#define NOTEWORTHY_LOSS (250 * NS_PER_MS)

/* Facts that outlast the daemon. */
#define FACT_FOLDER ".cgroup" /* its path, or GONE */
#define FACT_PAST ".cgroup_past"
#define GONE "gone"

static const struct source_job *job_named(struct source *source, const char *id)
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.count; i++)
        if (text_equal(jobs.items[i].id, id))
            return &jobs.items[i];
    return NULL;
}

struct tenant *tenants_find(const struct tenants *tenants, const char *id)
{
    for (size_t i = 0; i < tenants->list.count; i++)
        if (text_equal(tenants->list.items[i]->id, id))
            return tenants->list.items[i];
    return NULL;
}

static struct tenant *add(struct tenants *tenants, const char *id)
{
    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant || !ARRAY_PUSH(tenants->list, tenant)) {
        free(tenant);
        return NULL;
    }
    snprintf(tenant->id, sizeof tenant->id, "%s", id);
    tenant->grew = tenant->occupied = clock_steady();
    return tenant;
}

static void drop(struct tenants *tenants, size_t place)
{
    account_free(&tenants->tree, &tenants->list.items[place]->account);
    free(tenants->list.items[place]);
    tenants->list.items[place] = tenants->list.items[--tenants->list.count];
}

void tenants_free(struct tenants *tenants)
{
    while (tenants->list.count)
        drop(tenants, 0);
    free(tenants->list.items);
    cgroup_tree_close(&tenants->tree);
}

/* ---- Finding cgroups ---- */

static struct tenant *tenant_at(const struct tenants *tenants, const char *path)
{
    for (size_t i = 0; i < tenants->list.count; i++)
        if (text_equal(tenants->list.items[i]->account.folder.path, path))
            return tenants->list.items[i];
    return NULL;
}

/* A job's new cgroup may have another path. It waits, nameless, while the old one is in use. */
static int name_tenant(struct source *source, struct tenants *tenants, struct tenant *tenant)
{
    char id[sizeof tenant->id];
    struct account *account = &tenant->account;
    if (account->folder.id_at)
        snprintf(id, sizeof id, "%s", account->folder.path + account->folder.id_at);
    else if (!slurm_id_of(source, account->pids.items, account->pids.count, id))
        return 0;
    struct tenant *old = tenants_find(tenants, id);
    if (old && (old->account.pids.count || old->tenancy == TENANT_ENDING ||
                (old->account.exists && !account->pids.count))) {
        tenant->is_newborn = false;
        return 0;
    }
    memcpy(tenant->id, id, sizeof id);
    if (!old)
        return 0;
    old->account.folder.hierarchies = 0;
    int result = account_look(source, &tenants->tree, &old->account, false);
    if (old->tenancy == TENANT_OPEN) {
        tenant->tenancy = TENANT_OPEN;
        tenant->serial = old->serial;
        tenant->is_newborn = false;
        account->past = old->account.past;
    }
    old->id[0] = '\0';
    return result;
}

static int scan(struct source *source, struct tenants *tenants)
{
    struct cgroup_tree *tree = &tenants->tree;
    tree->ways.stirred = false;
    int result = cgroup_tree_scan(source, tree);
    for (size_t i = 0; i < tenants->list.count && !result; i++) {
        struct account *account = &tenants->list.items[i]->account;
        size_t at = 0;
        while (at < tree->found.count &&
               !text_equal(tree->found.items[at].path, account->folder.path))
            at++;
        unsigned hierarchies = at < tree->found.count ? tree->found.items[at].hierarchies : 0;
        account->watches.stirred |= hierarchies != account->folder.hierarchies;
        account->watches.grew |= (hierarchies & ~account->folder.hierarchies) != 0;
        account->folder.hierarchies = hierarchies;
    }
    for (size_t i = 0; i < tree->found.count && !result; i++) {
        if (tenant_at(tenants, tree->found.items[i].path))
            continue;
        struct tenant *tenant = add(tenants, "");
        if (!tenant)
            return source_no_memory(source);
        tenant->account.folder = tree->found.items[i];
        tenant->account.watches.stirred = true;
        tenant->is_newborn = tenants->has_scanned && source_is_live(source);
    }
    tenants->has_scanned = true;
    return result;
}

/* Jobs that had a cgroup when another jobstatsd last looked, and have none now. */
static int recall(struct source *source, struct tenants *tenants)
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.count; i++)
        if (rec_fact(jobs.items[i].facts, FACT_FOLDER) &&
            !tenants_find(tenants, jobs.items[i].id) && !add(tenants, jobs.items[i].id))
            return source_no_memory(source);
    return 0;
}

/* ---- Reading them ---- */

/* Periods are powers of two, and looks fall on their multiples, so that jobs share wake-ups. */
static int64_t period_at(int64_t age)
{
    int64_t period = SHORTEST_PERIOD;
    while (period < LONGEST_PERIOD && 2 * period * LOOKS_FOR_EACH_AGE <= age)
        period *= 2;
    return period;
}

/* The cgroup went before it could be read without its processes. */
static void note_loss(struct source *source, struct tenant *tenant, int64_t unseen)
{
    const struct source_job *job = job_named(source, tenant->id);
    int64_t age = job ? clock_wall() - job->began : 0;
    if (!job || unseen < NOTEWORTHY_LOSS || unseen < age / 1000)
        return;
    source_mark(source, REC_MARK_NOTE, job->id,
                "the cgroup of job %s was removed before its last reading; its figures may lack "
                "up to %.1f s",
                job->id, (double)unseen / NS_PER_SECOND);
    if (unseen > age / 20 && source_is_live(source)) {
        tenant->falls_short = true;
        source_ask_sample(source);
    }
}

/* A job that is this young may come and go between two looks at its memory. */
static void note_thrift(struct source *source, struct tenant *tenant)
{
    const struct source_job *job = job_named(source, tenant->id);
    if (tenant->told_of_thrift || !job || clock_wall() - job->began > 2 * LONGEST_PERIOD)
        return;
    tenant->told_of_thrift = true;
    source_mark(
        source, REC_MARK_NOTE, job->id,
        "the sampler was at its max_load, so a peak in the first seconds of job %s may be missed",
        job->id);
}

static int look(struct source *source, struct tenants *tenants, struct tenant *tenant,
                bool for_sample)
{
    struct account *account = &tenant->account;
    int64_t now = clock_steady();
    if (tenant->tenancy == TENANT_ENDING ||
        (!for_sample && !account->watches.stirred && now < tenant->next_look))
        return 0;
    if (account->watches.grew)
        tenant->grew = now;
    int64_t period = tenants->is_thrifty ? LONGEST_PERIOD : period_at(now - tenant->grew);
    if (tenants->is_thrifty && account->pids.count)
        note_thrift(source, tenant);
    bool deep = for_sample || account->watches.stirred || period < LONGEST_PERIOD;
    bool was_occupied = account->pids.count > 0;
    bool was_counting = !tenant->is_done && account->latest.present[USAGE_USER];
    account->watches.stirred = account->watches.grew = false;
    int result = account_look(source, &tenants->tree, account, deep);

    if (was_counting && !account->latest.present[USAGE_USER])
        note_loss(source, tenant, now - tenant->looked);
    if (was_occupied || account->pids.count)
        tenant->occupied = now;
    tenant->is_done = account->exists && !account->pids.count && (was_occupied || tenant->is_done);
    tenant->looked = now;
    tenant->next_look = (now / period + 1) * period;
    return result;
}

/* ---- Beginning and ending jobs ---- */

static void tell(struct source *source, const struct tenant *tenant, const struct source_job *job)
{
    const struct account *account = &tenant->account;
    char text[ACCOUNT_TEXT_SIZE], identity[ACCOUNT_IDENTITY_SIZE];
    source_job_pids(source, tenant->id, account->pids.items, account->pids.count);
    if (account->cpus)
        source_job_fact(source, tenant->id, "cpus", account->cpus);
    const char *uid = strstr(account->folder.path, "/uid_");
    if (uid && !(job && rec_fact(job->facts, "uid"))) {
        uid += strlen("/uid_");
        snprintf(text, sizeof text, "%.*s", (int)strspn(uid, "0123456789"), uid);
        source_job_fact(source, tenant->id, "uid", text);
    }
    if (*account->folder.path) {
        source_job_fact(source, tenant->id, FACT_FOLDER,
                        account->exists ? account->folder.path : GONE);
        source_job_fact(source, tenant->id, FACT_PAST, account_save(account, text));
        source_job_fact(source, tenant->id, JOB_FACT_REMAINS, account_identity(account, identity));
    }
}

static void claim(struct source *source, struct tenant *tenant, const struct source_job *job)
{
    struct account *account = &tenant->account;
    const char *folder = rec_fact(job->facts, FACT_FOLDER), *past = rec_fact(job->facts, FACT_PAST);
    if (tenant->serial) { /* a new run */
        account->past = (struct usage){0};
        account->is_whole_job = tenant->falls_short = false;
        tenant->occupied = clock_steady();
        if (!account->exists) {
            account->latest = (struct usage){0};
            account->folder.path[0] = '\0';
            free(account->cpus);
            account->cpus = NULL;
        }
    } else if (tenant->tenancy == TENANT_UNCLAIMED && folder) {
        bool was_lost = !account->exists && !text_equal(folder, GONE);
        if (past && !was_lost)
            account_restore(account, past);
        if (was_lost && job->origin == JOB_FOUND)
            source_mark(source, REC_MARK_NOTE, job->id,
                        "job %s ended at some time since the sample before", job->id);
    }
    tenant->tenancy = TENANT_OPEN;
    tenant->serial = job->serial;
}

static bool has_ended(const struct tenants *tenants, const struct tenant *tenant,
                      const struct source_job *job, bool is_live)
{
    const struct account *account = &tenant->account;
    bool is_vacant =
        !account->pids.count && tenant->looked - tenant->occupied > tenants->epilog_wait;
    if (job->origin == JOB_FOUND)
        return !account->exists || (is_live && is_vacant);
    /* Its epilog is missing. Between steps, though, a job may have no cgroup for hours. */
    return !account->exists && account->is_whole_job && is_vacant;
}

static void follow_open_job(struct source *source, struct tenants *tenants, struct tenant *tenant,
                            const struct source_job *job)
{
    if (tenant->serial != job->serial)
        claim(source, tenant, job);
    if (tenant->tenancy != TENANT_OPEN)
        return;
    tell(source, tenant, job);
    /* Else a requeued run's cgroup, made before the next look, would be taken for this one's. */
    if (job->ends && !tenant->account.exists)
        tenant->tenancy = TENANT_ENDING;
    if (job->begins || job->ends || !has_ended(tenants, tenant, job, source_is_live(source)))
        return;
    if (job->origin != JOB_FOUND)
        source_mark(source, REC_MARK_NOTE, job->id, "no epilog told of the end of job %s", job->id);
    /* This end is only inferred: if processes come again, they are a job. */
    source_job_fact(source, job->id, JOB_FACT_REMAINS, "");
    source_job_end(source, job->id);
    tenant->tenancy = TENANT_ENDING;
}

/* Its job is over, but the folder may be there still, or again. */
static void start_afresh(struct tenants *tenants, struct tenant *tenant)
{
    struct job_folder folder = tenant->account.folder;
    int64_t now = clock_steady();
    account_free(&tenants->tree, &tenant->account);
    *tenant = (struct tenant){.account = {.folder = folder}, .grew = now, .occupied = now};
}

/* Whether its job was ended, perhaps under another jobstatsd, while it had this very cgroup. */
static bool is_left_behind(struct source *source, const struct tenant *tenant)
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.n_remains; i++)
        if (account_has_identity(&tenant->account, jobs.remains[i]))
            return true;
    return false;
}

static void forget_removed(struct source *source, const struct tenants *tenants)
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.n_remains; i++) {
        size_t at = 0;
        while (at < tenants->list.count &&
               !account_has_identity(&tenants->list.items[at]->account, jobs.remains[i]))
            at++;
        if (at == tenants->list.count)
            source_forget_remains(source, jobs.remains[i]);
    }
}

/* Returns whether the tenant is still of use. */
static bool follow(struct source *source, struct tenants *tenants, struct tenant *tenant)
{
    struct account *account = &tenant->account;
    const struct source_job *job = *tenant->id ? job_named(source, tenant->id) : NULL;
    if (job) {
        follow_open_job(source, tenants, tenant, job);
        return true;
    }
    if (!account->folder.hierarchies)
        return false;
    if (tenant->tenancy != TENANT_UNCLAIMED &&
        (tenant->tenancy == TENANT_ENDING || !account->exists || account->was_replaced)) {
        start_afresh(tenants, tenant);
        return true;
    }
    if (!account->exists)
        return true;
    /* A scheduler may leave an empty cgroup behind, which is no job. */
    bool is_job = account->pids.count || tenant->is_newborn || !source_is_live(source);
    if (tenant->tenancy != TENANT_UNCLAIMED || is_left_behind(source, tenant)) {
        tenant->tenancy = TENANT_DISMISSED;
    } else if (*tenant->id && is_job && source_wants(source, tenant->id)) {
        source_job_begin(source, tenant->id, JOB_FOUND);
        tell(source, tenant, NULL);
        tenant->tenancy = TENANT_OPEN;
    }
    return true;
}

static int look_at_all(struct source *source, struct tenants *tenants, bool for_sample)
{
    int result = 0;
    for (size_t i = 0; i < tenants->list.count && !result; i++)
        result = look(source, tenants, tenants->list.items[i], for_sample);
    return result;
}

int tenants_update(struct source *source, struct tenants *tenants, bool for_sample)
{
    struct cgroup_tree *tree = &tenants->tree;
    watcher_take_events(&tree->watcher);
    /* First, since a cgroup whose process has just ended is about to go. */
    int result = for_sample ? 0 : look_at_all(source, tenants, false);
    bool is_deaf = tree->watcher.ready < 0 || tree->watcher.failure;
    if (!result && (tree->ways.stirred || !tenants->has_scanned ||
                    (for_sample && (is_deaf || source_should_rescan(source)))))
        result = scan(source, tenants);
    if (!result)
        result = look_at_all(source, tenants, for_sample);
    for (size_t i = 0; i < tenants->list.count && !result; i++)
        if (!*tenants->list.items[i]->id && tenants->list.items[i]->account.exists)
            result = name_tenant(source, tenants, tenants->list.items[i]);
    if (!result)
        result = recall(source, tenants);
    for (size_t i = 0; i < tenants->list.count && !result;) {
        if (follow(source, tenants, tenants->list.items[i]))
            i++;
        else
            drop(tenants, i);
    }
    if (!result)
        forget_removed(source, tenants);
    return result;
}

int64_t tenants_next_look(const struct tenants *tenants)
{
    int64_t soon = clock_steady() + SHORTEST_PERIOD;
    int64_t next = 0;
    for (size_t i = 0; i < tenants->list.count; i++) {
        const struct tenant *tenant = tenants->list.items[i];
        int64_t due =
            tenant->tenancy == TENANT_ENDING || !tenant->looked ? soon : tenant->next_look;
        if (!next || due < next)
            next = due;
    }
    return next;
}
