#include "daemon/jobs/jobs.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/names.h"
#include "base/text.h"
#include "daemon/jobs/partial.h"

static void changed(struct jobs *jobs)
{
    jobs->revision++;
    jobs->unsaved = true;
}

static void release_facts(struct shared_facts **facts)
{
    if (*facts && !--(*facts)->holders)
        free(*facts);
    *facts = NULL;
}

static void forget_facts(struct job *job)
{
    release_facts(&job->shared);
    for (size_t i = 0; i < job->facts.count; i++) {
        free((char *)job->facts.items[i].name);
        free((char *)job->facts.items[i].value);
    }
    job->facts.count = job->n_recorded = 0;
}

void jobs_remove(struct jobs *jobs, struct job *job)
{
    forget_facts(job);
    free(job->facts.items);
    free(job->pids.items);
    free(job->id);
    size_t later = --jobs->open.count - (size_t)(job - jobs->open.items);
    memmove(job, job + 1, later * sizeof *job);
    changed(jobs);
}

void jobs_free(struct jobs *jobs)
{
    while (jobs->open.count)
        jobs_remove(jobs, &jobs->open.items[jobs->open.count - 1]);
    free(jobs->open.items);
    for (size_t i = 0; i < jobs->leftovers.count; i++)
        free(jobs->leftovers.items[i]);
    free(jobs->leftovers.items);
    job_snapshot_release(jobs->snapshot);
    *jobs = (struct jobs){0};
}

/* A slash would clash with the devices that are named ID/... */
int job_check_id(const char *id, struct js_error *error)
{
    char safe[REC_MAX_NAME + 1];
    if (!*id || text_equal(id, "-"))
        return error_set(error, EINVAL, "'%s' is not a job id", id);
    if (strlen(id) > REC_MAX_NAME)
        return error_set(error, EINVAL, "a job id has at most %d bytes", REC_MAX_NAME);
    if (strpbrk(id, "/ ") || !text_equal(id, text_printable(safe, sizeof safe, id)))
        return error_set(error, EINVAL,
                         "'%s' is not a job id: it holds a slash, a space or a control character",
                         id);
    const char *at = strrchr(id, '@');
    if (at && at[1] && !at[1 + strspn(at + 1, "0123456789")])
        return error_set(error, EINVAL, "'%s' is not a job id: ID@N names one run of a job", id);
    return 0;
}

int job_check_fact(const char *name, const char *value, struct js_error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    if (!*name || name[strspn(name, allowed)] || strlen(name) > JOB_MAX_FACT_NAME)
        return error_set(error, EINVAL, "'%s' is not a name of up to %d letters, digits and _.-",
                         name, JOB_MAX_FACT_NAME);
    if (strlen(value) > JOB_MAX_FACT_VALUE)
        return error_set(error, EINVAL, "the value of %s is over %d bytes", name,
                         JOB_MAX_FACT_VALUE);
    return 0;
}

struct job *jobs_find(const struct jobs *jobs, const char *id)
{
    for (size_t i = 0; i < jobs->open.count; i++)
        if (text_equal(jobs->open.items[i].id, id))
            return &jobs->open.items[i];
    return NULL;
}

struct job *jobs_add(struct jobs *jobs, const char *id, enum job_origin origin)
{
    /* So many can only be jobs whose ends were never told. */
    if (jobs->open.count >= REC_MAX_JOBS)
        jobs_remove(jobs, jobs->open.items);
    struct job job = {
        .id = strdup(id), .serial = ++jobs->last_serial, .origin = origin, .began = clock_wall()};
    if (!job.id || !ARRAY_PUSH(jobs->open, job)) {
        free(job.id);
        return NULL;
    }
    changed(jobs);
    return &jobs->open.items[jobs->open.count - 1];
}

void jobs_mark_begin(struct jobs *jobs, struct job *job)
{
    job->begins = true;
    changed(jobs);
}

void jobs_mark_end(struct jobs *jobs, struct job *job)
{
    job->ends = true;
    job->reopens = false;
    changed(jobs);
}

void jobs_mark(struct jobs *jobs, struct job *job)
{
    job->is_marked = true;
    jobs->revision++;
}

static struct rec_fact *insert_fact(struct job *job, const char *name)
{
    if (job->facts.count >= JOB_MAX_FACTS || !ARRAY_RESERVE(job->facts, job->facts.count + 1))
        return NULL;
    char *copy = strdup(name);
    if (!copy)
        return NULL;
    size_t place = *name == '.' ? job->facts.count : job->n_recorded++;
    struct rec_fact *fact = &job->facts.items[place];
    memmove(fact + 1, fact, (job->facts.count++ - place) * sizeof *fact);
    *fact = (struct rec_fact){.name = copy};
    return fact;
}

bool jobs_set_fact(struct jobs *jobs, struct job *job, const char *name, const char *value)
{
    struct rec_fact *fact = NULL;
    for (size_t i = 0; i < job->facts.count && !fact; i++)
        if (text_equal(job->facts.items[i].name, name))
            fact = &job->facts.items[i];
    if (fact && text_equal(fact->value, value))
        return true;
    char *copy = strdup(value);
    if (!copy || (!fact && !(fact = insert_fact(job, name)))) {
        free(copy);
        return false;
    }
    free((char *)fact->value);
    fact->value = copy;
    release_facts(&job->shared);
    changed(jobs);
    return true;
}

bool jobs_set_pids(struct jobs *jobs, struct job *job, const pid_t *pids, size_t count)
{
    if (count == job->pids.count &&
        (!count || memcmp(pids, job->pids.items, count * sizeof *pids) == 0))
        return true;
    if (!ARRAY_RESERVE(job->pids, count))
        return false;
    if (count)
        memcpy(job->pids.items, pids, count * sizeof *pids);
    job->pids.count = count;
    jobs->revision++;
    return true;
}

void jobs_forget_leftover(struct jobs *jobs, const char *leftover)
{
    for (size_t i = 0; i < jobs->leftovers.count; i++) {
        if (text_equal(jobs->leftovers.items[i], leftover)) {
            free(jobs->leftovers.items[i]);
            jobs->leftovers.items[i] = jobs->leftovers.items[--jobs->leftovers.count];
            changed(jobs);
            return;
        }
    }
}

void jobs_keep_leftover(struct jobs *jobs, const char *leftover)
{
    if (!leftover || !*leftover)
        return;
    jobs_forget_leftover(jobs, leftover);
    char *copy = strdup(leftover);
    if (!copy || !ARRAY_PUSH(jobs->leftovers, copy))
        free(copy);
    changed(jobs);
}

bool jobs_need_sample(const struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->open.count; i++)
        if (job_needs_sample(&jobs->open.items[i]))
            return true;
    return false;
}

static void reopen(struct jobs *jobs, struct job *job)
{
    forget_facts(job);
    job->pids.count = 0;
    job->serial = ++jobs->last_serial;
    job->began = clock_wall();
    job->ends = job->reopens = false;
    if (job->origin == JOB_FROM_HOOK)
        job->origin = JOB_FOUND;
    jobs_mark_begin(jobs, job);
}

void jobs_after_sample(struct jobs *jobs)
{
    for (size_t i = jobs->open.count; i--;) {
        struct job *job = &jobs->open.items[i];
        jobs->revision += job->begins || job->is_marked;
        job->begins = job->is_marked = false;
        if (job->reopens) {
            reopen(jobs, job);
        } else if (job->ends) {
            jobs_keep_leftover(jobs, job_fact(job, JOB_FACT_LEFTOVER));
            jobs_remove(jobs, job);
        }
    }
}

void job_snapshot_release(struct job_snapshot *snapshot)
{
    if (!snapshot || --snapshot->holders)
        return;
    for (size_t i = 0; snapshot->facts && i < snapshot->view.count; i++)
        release_facts(&snapshot->facts[i]);
    hash_table_free(&snapshot->by_id);
    arena_free(&snapshot->memory);
    free(snapshot);
}

static struct shared_facts *share_facts(const struct job *job)
{
    const struct rec_fact *facts = job->facts.items;
    size_t count = job->facts.count, size = sizeof(struct shared_facts) + count * sizeof *facts;
    for (size_t i = 0; i < count; i++)
        size += strlen(facts[i].name) + strlen(facts[i].value) + 2;
    struct shared_facts *shared = malloc(size);
    if (!shared)
        return NULL;
    shared->holders = 1;
    shared->count = count;
    char *name = (char *)&shared->items[count];
    for (size_t i = 0; i < count; i++) {
        char *value = stpcpy(name, facts[i].name) + 1;
        shared->items[i] = (struct rec_fact){name, value};
        name = stpcpy(value, facts[i].value) + 1;
    }
    return shared;
}

static bool copy_job(struct arena *arena, struct job *job, struct source_job *copy,
                     struct shared_facts **held)
{
    if (!job->shared && !(job->shared = share_facts(job)))
        return false;
    *held = job->shared;
    job->shared->holders++;
    *copy = (struct source_job){.id = arena_strdup(arena, job->id),
                                .serial = job->serial,
                                .origin = job->origin,
                                .began = job->began,
                                .begins = job->begins,
                                .ends = job->ends,
                                .is_marked = job->is_marked,
                                .n_pids = job->pids.count};
    if (copy->n_pids &&
        !(copy->pids = arena_copy(arena, job->pids.items, job->pids.count, sizeof(pid_t))))
        return false;
    copy->facts = (struct rec_facts){job->shared->items, job->shared->count};
    return copy->id;
}

static struct job_snapshot *new_snapshot(struct jobs *jobs)
{
    struct job_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    snapshot->holders = 1;
    struct source_job *items = arena_alloc(&snapshot->memory, jobs->open.count, sizeof *items);
    const char **leftovers =
        arena_alloc(&snapshot->memory, jobs->leftovers.count, sizeof *leftovers);
    snapshot->view = (struct source_jobs){items, jobs->open.count, leftovers, jobs->leftovers.count,
                                          jobs->revision};
    snapshot->facts =
        arena_alloc(&snapshot->memory, jobs->open.count, sizeof(struct shared_facts *));
    bool whole = items && leftovers && snapshot->facts;
    for (size_t i = 0; whole && i < jobs->leftovers.count; i++)
        whole = (leftovers[i] = arena_strdup(&snapshot->memory, jobs->leftovers.items[i])) != NULL;
    for (size_t i = 0; whole && i < jobs->open.count; i++)
        whole = copy_job(&snapshot->memory, &jobs->open.items[i], &items[i], &snapshot->facts[i]) &&
                hash_table_add(&snapshot->by_id, names_hash(items[i].id), i + 1);
    partial_find_others_cpus(jobs, &snapshot->others_cpus);
    if (whole)
        return snapshot;
    job_snapshot_release(snapshot);
    return NULL;
}

struct job_snapshot *jobs_snapshot(struct jobs *jobs)
{
    if (!jobs->snapshot || jobs->snapshot->view.revision != jobs->revision) {
        job_snapshot_release(jobs->snapshot);
        jobs->snapshot = new_snapshot(jobs);
    }
    if (jobs->snapshot)
        jobs->snapshot->holders++;
    return jobs->snapshot;
}
