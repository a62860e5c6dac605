#include "daemon/cgroup/job_cgroups.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/cgroup/job_id.h"
#include "daemon/cgroup/job_limits.h"

/* A new step is looked at often, or a short job's memory would go unseen. */
#define SHORTEST_PERIOD (8 * NS_PER_MS)
#define LONGEST_PERIOD (512 * SHORTEST_PERIOD)
#define CHECKS_PER_AGE 4

/* The shortest on a crowded node, once a step's processes are known and their ends are watched. */
#define CROWDED_PERIOD (64 * SHORTEST_PERIOD)

/* With more cgroups than this, old ones are read less often, so that they cost no more in all. */
#define MOST_IN_LONGEST_PERIOD 32
#define NOTEWORTHY_LOSS (250 * NS_PER_MS)

/* Facts that outlast the daemon. */
#define FACT_FOLDER ".cgroup" /* its path, or GONE */
#define FACT_PAST ".cgroup_past"
#define FACT_MEMORY ".cgroup_memory"
#define FACT_SUSPENSION ".cgroup_suspension"
#define FACT_WHOLE ".cgroup_whole" /* it lasts as long as the job */
#define GONE "gone"

struct job_cgroup *job_cgroup_set_find(const struct job_cgroup_set *set, const char *id)
{
    for (size_t i = 0; i < set->list.count; i++)
        if (text_equal(set->list.items[i]->id, id))
            return set->list.items[i];
    return NULL;
}

static struct job_cgroup *add(struct job_cgroup_set *set, const char *id)
{
    struct job_cgroup *cgroup = calloc(1, sizeof *cgroup);
    if (!cgroup || !ARRAY_PUSH(set->list, cgroup)) {
        free(cgroup);
        return NULL;
    }
    snprintf(cgroup->id, sizeof cgroup->id, "%s", id);
    cgroup->grew = cgroup->last_busy = clock_steady();
    return cgroup;
}

static void drop(struct job_cgroup_set *set, size_t place)
{
    job_totals_free(&set->tree, &set->list.items[place]->totals);
    free(set->list.items[place]);
    set->list.items[place] = set->list.items[--set->list.count];
}

void job_cgroup_set_free(struct job_cgroup_set *set)
{
    while (set->list.count)
        drop(set, 0);
    free(set->list.items);
    cgroup_tree_close(&set->tree);
}

/* ---- Finding cgroups ---- */

static struct job_cgroup *add_found(struct job_cgroup_set *set, const struct job_folder *folder)
{
    struct job_cgroup *cgroup = add(set, "");
    if (cgroup) {
        cgroup->totals.folder = *folder;
        cgroup->totals.watches.changed = true;
    }
    return cgroup;
}

/* A job's new cgroup may have another path. It waits, nameless, while the old one is in use. */
static int find_job_id(struct source *source, struct job_cgroup_set *set, struct job_cgroup *cgroup)
{
    char id[sizeof cgroup->id];
    struct job_totals *totals = &cgroup->totals;
    if (!cgroup_job_id(source, &set->tree, totals, id))
        return 0;
    struct job_cgroup *old = job_cgroup_set_find(set, id);
    if (old && (old->totals.pids.count || old->state == JOB_CGROUP_ENDING ||
                (old->totals.exists && !totals->pids.count))) {
        cgroup->is_new = false;
        return 0;
    }
    memcpy(cgroup->id, id, sizeof id);
    if (!old)
        return 0;
    old->totals.folder.hierarchies = 0;
    int result = job_totals_read(source, &set->tree, &old->totals, false);
    if (old->state == JOB_CGROUP_OPEN) {
        cgroup->state = JOB_CGROUP_OPEN;
        cgroup->serial = old->serial;
        cgroup->is_new = false;
        totals->past = old->totals.past;
        /* The next walk finds the new steps again. */
        job_steps_free(&totals->steps);
        totals->steps = old->totals.steps;
        old->totals.steps = (struct job_steps){0};
        totals->watches.changed = true;
        totals->suspension.total = old->totals.suspension.total;
        totals->memory.used_max = MAX(totals->memory.used_max, old->totals.memory.used_max);
        totals->memory.needed = MAX(totals->memory.needed, old->totals.memory.needed);
    }
    old->id[0] = '\0';
    return result;
}

static int scan(struct source *source, struct job_cgroup_set *set, bool is_thorough)
{
    struct cgroup_tree *tree = &set->tree;
    struct watch_set *parents = &tree->parent_folders;
    struct source_jobs jobs = source_jobs(source);
    /* A cgroup may have come and gone since the last scan. */
    for (size_t i = 0; i < jobs.count && (!set->has_scanned || (parents->grew && parents->shrank));
         i++)
        if (jobs.items[i].serial > set->unwatched_serial)
            set->unwatched_serial = jobs.items[i].serial;
    parents->changed = parents->grew = parents->shrank = false;
    int result = cgroup_tree_scan(source, tree, is_thorough);
    for (size_t i = 0; i < set->list.count && !result; i++) {
        struct job_totals *totals = &set->list.items[i]->totals;
        struct job_folder *found = cgroup_tree_find(tree, totals->folder.path);
        unsigned hierarchies = found ? found->hierarchies : 0;
        if (found)
            found->is_known = true;
        totals->watches.changed |= hierarchies != totals->folder.hierarchies;
        totals->watches.grew |= (hierarchies & ~totals->folder.hierarchies) != 0;
        totals->folder.hierarchies = hierarchies;
    }
    for (size_t i = 0; i < tree->found.count && !result; i++) {
        if (tree->found.items[i].is_known)
            continue;
        struct job_cgroup *cgroup = add_found(set, &tree->found.items[i]);
        if (!cgroup)
            return source_no_memory(source);
        cgroup->is_new = set->has_scanned && source_is_live(source);
        cgroup->was_there = !set->has_scanned;
    }
    set->has_scanned = true;
    set->scan_due = 0;
    return result;
}

/* Jobs that had a cgroup when another jobstatsd last looked, and have none now. */
static int add_jobs_without_cgroup(struct source *source, struct job_cgroup_set *set)
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.count; i++)
        if (rec_fact(jobs.items[i].facts, FACT_FOLDER) &&
            !job_cgroup_set_find(set, jobs.items[i].id) && !add(set, jobs.items[i].id))
            return source_no_memory(source);
    set->has_taken_over = true;
    return 0;
}

/* ---- Reading them ---- */

static bool is_crowded(const struct job_cgroup_set *set)
{
    return set->list.count > JOBS_WITHOUT_CROWD;
}

static bool may_have_processes(const struct job_totals *totals)
{
    return totals->pids.count || totals->lacks_room;
}

/* Periods are powers of two, and checks fall on their multiples, so that jobs share wake-ups. */
static int64_t period_of(const struct job_cgroup_set *set, const struct job_cgroup *cgroup,
                         int64_t now)
{
    if (cgroup->is_throttled)
        return LONGEST_PERIOD;
    bool may_rest = is_crowded(set) && watch_set_has_process(&cgroup->totals.watches) &&
                    job_steps_have_started(&cgroup->totals.steps);
    int64_t period = may_rest ? CROWDED_PERIOD : SHORTEST_PERIOD;
    int64_t age = now - cgroup->grew, checks = is_crowded(set) ? 1 : CHECKS_PER_AGE;
    while (period < LONGEST_PERIOD && 2 * period * checks <= age)
        period *= 2;
    return period;
}

static int64_t next_check_of(const struct job_cgroup_set *set, const struct job_cgroup *cgroup,
                             int64_t period)
{
    int64_t now = cgroup->checked;
    size_t count = set->list.count;
    if (period < LONGEST_PERIOD || count <= MOST_IN_LONGEST_PERIOD)
        return (now / period + 1) * period;
    int64_t rest = MIN(period * (int64_t)count / MOST_IN_LONGEST_PERIOD, now - cgroup->grew);
    return ((now + rest) / period + 1) * period;
}

/* The cgroup went before it could be read without its processes. */
static void note_loss(struct source *source, struct job_cgroup *cgroup, int64_t unseen)
{
    const struct source_job *job = source_job_named(source, cgroup->id);
    int64_t age = job ? clock_wall() - job->began : 0;
    if (!job || unseen < NOTEWORTHY_LOSS || unseen < age / 1000)
        return;
    source_mark(source, REC_MARK_NOTE, job->id,
                "the cgroup of job %s was removed before its last reading; its figures may lack "
                "up to %.1f s",
                job->id, (double)unseen / NS_PER_SECOND);
    if (unseen > age / 20 && source_is_live(source)) {
        cgroup->is_incomplete = true;
        source_ask_sample(source);
    }
}

/* A job that is this young may come and go between two checks of its memory. */
static void note_throttling(struct source *source, struct job_cgroup *cgroup)
{
    const struct source_job *job = source_job_named(source, cgroup->id);
    if (cgroup->noted_throttling || !job || clock_wall() - job->began > 2 * LONGEST_PERIOD)
        return;
    cgroup->noted_throttling = true;
    source_mark(
        source, REC_MARK_NOTE, job->id,
        "the sampler was at its max_load, so a peak in the first seconds of job %s may be missed",
        job->id);
}

static int check(struct source *source, struct job_cgroup_set *set, struct job_cgroup *cgroup,
                 bool for_sample)
{
    struct job_totals *totals = &cgroup->totals;
    int64_t now = clock_steady();
    const struct source_job *job = source_job_named(
        source, *cgroup->id ? cgroup->id : totals->folder.path + totals->folder.id_at);
    cgroup->user = job ? job_limits_user_of(job) : (uintptr_t)cgroup;
    bool was_unwatched = totals->is_unwatched;
    job_limits_set_pace(set, cgroup, now);
    totals->watches.changed |= was_unwatched != totals->is_unwatched;
    if (totals->watches.grew)
        cgroup->grew = now;
    if (cgroup->is_throttled && totals->pids.count)
        note_throttling(source, cgroup);
    bool deep =
        for_sample || totals->watches.changed || period_of(set, cgroup, now) < LONGEST_PERIOD;
    bool had_processes = may_have_processes(totals);
    bool was_counting = !cgroup->is_done && totals->latest.present[USAGE_USER];
    cgroup->may_lack_steps |=
        cgroup->is_throttled && totals->steps.n_parts > 2 && totals->watches.grew;
    totals->steps.is_for_sample = for_sample;
    totals->had_event |= totals->watches.changed;
    totals->watches.changed = totals->watches.grew = false;
    bool is_charged = deep && !for_sample;
    int64_t cpu_before = is_charged ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0;
    if (deep)
        job_limits_set_room(set, cgroup);
    int result = job_totals_read(source, &set->tree, totals, deep);
    if (is_charged)
        job_limits_charge(set, cgroup, now, clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);

    cgroup->is_large = job_limits_is_large(cgroup);
    job_limits_note(source, cgroup, job);
    if (was_counting && !totals->latest.present[USAGE_USER])
        note_loss(source, cgroup, now - cgroup->checked);
    if (had_processes || may_have_processes(totals))
        cgroup->last_busy = now;
    cgroup->is_done =
        totals->exists && !may_have_processes(totals) && (had_processes || cgroup->is_done);
    cgroup->is_reported = false;
    cgroup->checked = now;
    cgroup->next_check = next_check_of(set, cgroup, period_of(set, cgroup, now));
    return result;
}

/* ---- Beginning and ending jobs ---- */

static void report_job(struct source *source, const struct job_cgroup *cgroup,
                       const struct source_job *job)
{
    const struct job_totals *totals = &cgroup->totals;
    char text[JOB_TOTALS_TEXT_SIZE], identity[JOB_TOTALS_IDENTITY_SIZE];
    source_job_pids(source, cgroup->id, totals->pids.items, totals->pids.count);
    if (totals->cpus)
        source_job_fact(source, cgroup->id, "cpus", totals->cpus);
    if (totals->has_own_cpus)
        source_job_fact(source, cgroup->id, "own_cpuset", "yes");
    const char *uid = strstr(totals->folder.path, "/uid_");
    if (uid && !(job && rec_fact(job->facts, "uid"))) {
        uid += strlen("/uid_");
        snprintf(text, sizeof text, "%.*s", (int)strspn(uid, "0123456789"), uid);
        source_job_fact(source, cgroup->id, "uid", text);
    }
    if (totals->is_whole_job)
        source_job_fact(source, cgroup->id, FACT_WHOLE, "yes");
    if (*totals->folder.path) {
        source_job_fact(source, cgroup->id, FACT_FOLDER,
                        totals->exists ? totals->folder.path : GONE);
        source_job_fact(source, cgroup->id, FACT_PAST, job_totals_save(totals, text));
        source_job_fact(source, cgroup->id, JOB_FACT_LEFTOVER,
                        job_totals_identity(totals, identity));
    }
}

void job_cgroup_save(struct source *source, struct job_cgroup *cgroup)
{
    char memory[JOB_MEMORY_TEXT_SIZE], suspension[SUSPENSION_TEXT_SIZE];
    if (job_memory_save(&cgroup->totals.memory, memory))
        source_job_fact(source, cgroup->id, FACT_MEMORY, memory);
    if (suspension_save(&cgroup->totals.suspension, suspension))
        source_job_fact(source, cgroup->id, FACT_SUSPENSION, suspension);
}

static void assign_job(struct source *source, struct job_cgroup *cgroup,
                       const struct source_job *job)
{
    struct job_totals *totals = &cgroup->totals;
    const char *folder = rec_fact(job->facts, FACT_FOLDER), *past = rec_fact(job->facts, FACT_PAST);
    bool is_over = false;
    if (cgroup->serial) { /* a new run */
        totals->past = (struct usage){0};
        job_steps_free(&totals->steps);
        cgroup->noted_limits = 0;
        cgroup->may_lack_steps = false;
        totals->suspension.total = 0;
        totals->is_whole_job = cgroup->is_incomplete = false;
        cgroup->last_busy = clock_steady();
        if (!totals->exists) {
            totals->latest = (struct usage){0};
            totals->folder.path[0] = '\0';
            free(totals->cpus);
            totals->cpus = NULL;
            totals->has_own_cpus = false;
        }
    } else if (cgroup->state == JOB_CGROUP_UNASSIGNED && folder) {
        bool was_lost = !totals->exists && !text_equal(folder, GONE);
        if (past && !was_lost)
            job_totals_restore(totals, past);
        if (!text_equal(folder, GONE))
            job_totals_resume_memory(totals, rec_fact(job->facts, FACT_MEMORY));
        suspension_restore(&totals->suspension, rec_fact(job->facts, FACT_SUSPENSION));
        /* Without a daemon, one job's hook may run just before another's epilog. */
        is_over = !totals->exists && !job->begins && !job->ends &&
                  (job->origin == JOB_FOUND ||
                   (!source_is_one_shot(source) && rec_fact(job->facts, FACT_WHOLE)));
    }
    if (is_over)
        source_job_missed_end(source, job->id);
    cgroup->state = is_over ? JOB_CGROUP_ENDING : JOB_CGROUP_OPEN;
    cgroup->serial = job->serial;
    cgroup->is_reported = false;
}

static bool has_ended(const struct job_cgroup_set *set, const struct job_cgroup *cgroup,
                      const struct source_job *job, bool is_live)
{
    const struct job_totals *totals = &cgroup->totals;
    bool is_idle = !totals->pids.count && cgroup->checked - cgroup->last_busy > set->epilog_wait;
    /* PBS removes a job's cgroup without fail, and the job may leave a node idle for long. */
    if (job->origin == JOB_FOUND)
        return !totals->exists || (is_live && is_idle && !text_starts(totals->folder.path, "/pbs"));
    /* Its epilog is missing. Between steps, though, a job may have no cgroup for hours. */
    return !totals->exists && totals->is_whole_job && is_idle;
}

static void follow_open_job(struct source *source, struct job_cgroup_set *set,
                            struct job_cgroup *cgroup, const struct source_job *job)
{
    if (cgroup->serial != job->serial)
        assign_job(source, cgroup, job);
    if (cgroup->state != JOB_CGROUP_OPEN)
        return;
    if (!cgroup->is_reported)
        report_job(source, cgroup, job);
    cgroup->is_reported = true;
    /* Else a requeued run's cgroup, made before the next check, would be taken for this one's. */
    if (job->ends && !cgroup->totals.exists)
        cgroup->state = JOB_CGROUP_ENDING;
    if (job->begins || job->ends || !has_ended(set, cgroup, job, source_is_live(source)))
        return;
    if (job->origin != JOB_FOUND)
        source_mark(source, REC_MARK_NOTE, job->id, "no epilog told of the end of job %s", job->id);
    /* This end is only inferred: if processes come again, they are a job. */
    source_job_fact(source, job->id, JOB_FACT_LEFTOVER, "");
    source_job_end(source, job->id);
    cgroup->state = JOB_CGROUP_ENDING;
}

/* Its job is over, but the folder may be there still, or again. */
static void reset_cgroup(struct job_cgroup_set *set, struct job_cgroup *cgroup)
{
    struct job_folder folder = cgroup->totals.folder;
    int64_t now = clock_steady();
    job_totals_free(&set->tree, &cgroup->totals);
    *cgroup = (struct job_cgroup){.totals = {.folder = folder}, .grew = now, .last_busy = now};
}

/* Whether its job was ended, perhaps under another jobstatsd, while it had this very cgroup. */
static bool is_left_behind(struct source *source, const struct job_cgroup *cgroup)
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.n_leftovers; i++)
        if (job_totals_has_identity(&cgroup->totals, jobs.leftovers[i]))
            return true;
    return false;
}

static void forget_removed(struct source *source, const struct job_cgroup_set *set)
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; i < jobs.n_leftovers; i++) {
        size_t at = 0;
        while (at < set->list.count &&
               !job_totals_has_identity(&set->list.items[at]->totals, jobs.leftovers[i]))
            at++;
        if (at == set->list.count)
            source_forget_leftover(source, jobs.leftovers[i]);
    }
}

/* Returns whether the entry is still of use. */
static bool follow(struct source *source, struct job_cgroup_set *set, struct job_cgroup *cgroup)
{
    struct job_totals *totals = &cgroup->totals;
    const struct source_job *job = *cgroup->id ? source_job_named(source, cgroup->id) : NULL;
    if (job) {
        follow_open_job(source, set, cgroup, job);
        return true;
    }
    if (!totals->folder.hierarchies)
        return false;
    if (cgroup->state != JOB_CGROUP_UNASSIGNED &&
        (cgroup->state == JOB_CGROUP_ENDING || !totals->exists || totals->was_replaced)) {
        reset_cgroup(set, cgroup);
        return true;
    }
    if (!totals->exists)
        return true;
    /* A scheduler may leave an empty cgroup behind, which is no job. */
    bool is_job = may_have_processes(totals) || cgroup->is_new || !source_is_live(source);
    cgroup->was_there &= is_job;
    if (cgroup->state != JOB_CGROUP_UNASSIGNED || is_left_behind(source, cgroup)) {
        cgroup->state = JOB_CGROUP_ENDED;
    } else if (*cgroup->id && is_job && source_wants(source, cgroup->id)) {
        source_job_begin(source, cgroup->id, JOB_FOUND);
        report_job(source, cgroup, NULL);
        if (cgroup->was_there) {
            source_job_fact(source, cgroup->id, "began_unseen", "yes");
            job_totals_resume_memory(totals, NULL);
        }
        cgroup->state = JOB_CGROUP_OPEN;
    }
    return true;
}

static bool is_in_sample(struct source *source, const struct job_cgroup *cgroup)
{
    const struct source_job *job = source_job_named(source, cgroup->id);
    return !job || source_samples_job(source, job);
}

/* A cgroup whose process has just ended is about to go, and cannot wait for hundreds of others. */
static int check_changed(struct source *source, struct job_cgroup_set *set)
{
    int result = 0;
    watcher_take_events(&set->tree.watcher);
    for (size_t i = 0; i < set->list.count && !result; i++) {
        struct job_cgroup *cgroup = set->list.items[i];
        if (cgroup->state == JOB_CGROUP_OPEN && cgroup->totals.watches.changed)
            result = check(source, set, cgroup, false);
    }
    return result;
}

static int check_all(struct source *source, struct job_cgroup_set *set, bool for_sample)
{
    int result = 0;
    int64_t now = clock_steady(), events_taken = now;
    for (size_t i = 0; i < set->list.count && !result; i++) {
        struct job_cgroup *cgroup = set->list.items[i];
        bool is_sampled = for_sample && is_in_sample(source, cgroup);
        bool is_due = now >= cgroup->next_check && (!for_sample || !cgroup->checked);
        if (cgroup->state != JOB_CGROUP_ENDING &&
            (is_sampled || cgroup->totals.watches.changed || is_due))
            result = check(source, set, cgroup, is_sampled);
        if (!result && cgroup->checked > events_taken + SHORTEST_PERIOD / 4) {
            result = check_changed(source, set);
            events_taken = clock_steady();
        }
    }
    return result;
}

static bool cannot_watch(const struct cgroup_tree *tree)
{
    return tree->watcher.ready < 0 || tree->watcher.failure;
}

/* On a crowded node the search waits a moment, since a job's cgroups come one after another. */
static bool should_scan(struct source *source, struct job_cgroup_set *set, bool for_sample)
{
    bool has_changed = set->tree.parent_folders.changed, is_live = source_is_live(source);
    if (has_changed && !for_sample && is_live && is_crowded(set)) {
        int64_t now = clock_steady();
        set->scan_due = set->scan_due ? set->scan_due : now + SHORTEST_PERIOD;
        return now >= set->scan_due;
    }
    /* Watches tell of new cgroups, so a crowded node is not searched for each job that begins. */
    bool looks_again =
        source_should_rescan(source) && !(source_sample_is_partial(source) && is_live);
    return has_changed || !set->has_scanned ||
           (for_sample && (cannot_watch(&set->tree) || looks_again));
}

int job_cgroup_set_update(struct source *source, struct job_cgroup_set *set, bool for_sample)
{
    struct cgroup_tree *tree = &set->tree;
    int result = 0;
    tree->has_oom_kills = false;
    if (for_sample && !is_crowded(set))
        watcher_take_events(&tree->watcher);
    else
        result = check_changed(source, set);
    if (!result && !for_sample)
        result = check_all(source, set, false);
    if (!result && should_scan(source, set, for_sample))
        result = scan(source, set, for_sample && !source_sample_is_partial(source));
    if (!result)
        result = check_all(source, set, for_sample);
    for (size_t i = 0; i < set->list.count && !result; i++)
        if (!*set->list.items[i]->id && set->list.items[i]->totals.exists)
            result = find_job_id(source, set, set->list.items[i]);
    if (!result && !set->has_taken_over)
        result = add_jobs_without_cgroup(source, set);
    for (size_t i = 0; i < set->list.count && !result;) {
        if (follow(source, set, set->list.items[i]))
            i++;
        else
            drop(set, i);
    }
    if (!result)
        forget_removed(source, set);
    return result;
}

unsigned job_cgroup_set_unused(const struct job_cgroup_set *set, const struct source_job *job)
{
    uint64_t slurm_id;
    if (cannot_watch(&set->tree) || job->serial <= set->unwatched_serial ||
        !text_to_u64(job->id, &slurm_id) || rec_fact(job->facts, FACT_FOLDER))
        return 0;
    /* A cgroup whose job is not known yet may be this one's. */
    for (size_t i = 0; i < set->list.count; i++)
        if (!*set->list.items[i]->id && set->list.items[i]->totals.pids.count)
            return 0;
    return set->tree.slurm_controllers;
}

int64_t job_cgroup_set_next_check(const struct job_cgroup_set *set)
{
    int64_t soon = clock_steady() + SHORTEST_PERIOD;
    int64_t next = set->scan_due;
    for (size_t i = 0; i < set->list.count; i++) {
        const struct job_cgroup *cgroup = set->list.items[i];
        int64_t due =
            cgroup->state == JOB_CGROUP_ENDING || !cgroup->checked ? soon : cgroup->next_check;
        if (!next || due < next)
            next = due;
    }
    return next;
}
