#include "daemon/sampling/outcome.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define LONGEST_OPEN_DELAY (300 * NS_PER_SECOND)
#define REPEAT_LOG_AFTER (600 * NS_PER_SECOND)

static bool ended_earlier(const struct source *source, const struct source_request *request)
{
    for (const struct source_request *before = source->requests.items; before < request; before++)
        if (before->kind == SOURCE_REQUEST_END && text_equal(before->subject, request->subject))
            return true;
    return false;
}

/* A slow source may not know yet that the job, which it saw open, has ended. */
static void apply_begin(struct jobs *jobs, struct source *source,
                        const struct source_request *request)
{
    struct js_error error;
    struct job *job = jobs_find(jobs, request->subject);
    if (job)
        job->reopens |= job->ends && ended_earlier(source, request);
    else if (job_check_id(request->subject, &error) < 0)
        source_warn(source, "%s", error.message);
    else if (!source_job_named(source, request->subject) &&
             (job = jobs_add(jobs, request->subject, request->origin)))
        jobs_mark_begin(jobs, job);
}

/* A hook that is ending the job, or beginning it anew, knows better. */
static void apply_cut(struct source_set *sources, struct job *job, const char *why)
{
    if (!job || job->ends || job->begins)
        return;
    marks_cut(sources->marks, job->id, why);
    jobs_remove(sources->jobs, job);
}

static void apply_request(struct source_set *sources, struct runner *runner,
                          const struct source_request *request)
{
    struct job *job = jobs_find(sources->jobs, request->subject);
    switch (request->kind) {
    case SOURCE_REQUEST_BEGIN:
        apply_begin(sources->jobs, &runner->source, request);
        break;
    case SOURCE_REQUEST_END:
        if (job)
            jobs_mark_end(sources->jobs, job);
        break;
    case SOURCE_REQUEST_FACT:
        if (job && !job->reopens && job_check_fact(request->name, request->text, NULL) == 0)
            jobs_set_fact(sources->jobs, job, request->name, request->text);
        break;
    case SOURCE_REQUEST_PIDS:
        if (job && !job->reopens)
            jobs_set_pids(sources->jobs, job, request->pids, request->n_pids);
        break;
    case SOURCE_REQUEST_FORGET:
        jobs_forget_leftover(sources->jobs, request->text);
        break;
    case SOURCE_REQUEST_MARK:
        if (text_equal(request->name, REC_MARK_NOTE))
            marks_note(sources->marks, request->subject, "%s", request->text);
        else if (text_equal(request->name, REC_MARK_CUT))
            apply_cut(sources, job, request->text);
        else
            marks_add(sources->marks,
                      (struct rec_mark){request->name, request->subject, request->text},
                      &runner->has_values);
        break;
    }
}

/* A sample that a source asks for need only be of the jobs that it has notes for, if any. */
static bool mark_noted_jobs(struct jobs *jobs, const struct source *source)
{
    bool has_any = false;
    for (size_t i = 0; i < source->requests.count; i++) {
        const struct source_request *request = &source->requests.items[i];
        bool is_note =
            request->kind == SOURCE_REQUEST_MARK && text_equal(request->name, REC_MARK_NOTE);
        struct job *job = is_note ? jobs_find(jobs, request->subject) : NULL;
        if (job)
            jobs_mark(jobs, job);
        has_any |= job != NULL;
    }
    return has_any;
}

static void apply_requests(struct source_set *sources, struct runner *runner)
{
    struct source *source = &runner->source;
    sources->types_changed |= source->types_changed;
    for (size_t i = 0; i < source->requests.count; i++)
        apply_request(sources, runner, &source->requests.items[i]);
    sources->wants_sample |= source->wants_sample && !mark_noted_jobs(sources->jobs, source);
    source->wants_sample = source->types_changed = false;
    if (!source->requests.count)
        return;
    source->requests.count = 0;
    arena_reset(&source->request_memory);
}

/* Tells the log, and the records too unless a file is merely missing; but not again and again. */
static void report(struct source_set *sources, struct runner *runner, enum runner_state state,
                   int code, const char *cause)
{
    const char *name = runner->source.class->name;
    int64_t now = clock_steady();
    bool is_new = runner->state != state &&
                  (!runner->logged_time || now > runner->logged_time + REPEAT_LOG_AFTER);
    runner->state = state;
    runner->error_time = now;
    snprintf(runner->error, sizeof runner->error, "%.*s", (int)sizeof runner->error - 1, cause);
    if (!is_new || state == RUNNER_ABSENT)
        return;
    runner->logged_time = now;
    log_line("source %s: %s", name, cause);
    if (code != ENOENT)
        marks_note(sources->marks, "", "source %s was not read: %s", name, cause);
}

static void take_failure(struct source_set *sources, struct runner *runner)
{
    int code = -runner->result;
    enum runner_state state = code == SOURCE_ABSENT ? RUNNER_ABSENT
                              : code == EINTR       ? RUNNER_HUNG
                                                    : RUNNER_FAILING;
    runner->failures += state != RUNNER_ABSENT;
    runner->next_rescan = 0;
    report(sources, runner, state, code, runner->source.error.message);
    if (runner->is_open)
        return;
    runner->open_delay = 2 * runner->open_delay + sources->config->interval / 2;
    if (state == RUNNER_ABSENT || runner->open_delay > LONGEST_OPEN_DELAY)
        runner->open_delay = LONGEST_OPEN_DELAY;
    runner->next_open = runner->ended + runner->open_delay;
}

static void take_success(struct runner *runner)
{
    runner->open_delay = 0;
    if (runner->tasks & TASK_READ) {
        runner->has_values = runner->current;
        if (runner->current)
            runner->state = RUNNER_OK;
    } else if (runner->tasks & TASK_OPEN) {
        runner->state = RUNNER_OK;
    }
    if (runner->tasks & TASK_OPEN && !runner->failures && !runner->late)
        runner->error_time = 0;
}

void outcome_take(struct source_set *sources, struct runner *runner)
{
    struct source *source = &runner->source;
    apply_requests(sources, runner);
    if (!runner->enabled)
        return;
    if (runner->tasks & TASK_READ && runner->is_open) {
        runner->reads++;
        runner->cost += runner->duration;
    }
    if (runner->result < 0)
        take_failure(sources, runner);
    else
        take_success(runner);

    bool is_new = source->warning_changed && !text_equal(runner->warning, source->warning);
    source->warning_changed = false;
    if (!is_new)
        return;
    memcpy(runner->warning, source->warning, sizeof runner->warning);
    /* Without a daemon, each hook and each run of cron would repeat a warning about jobs. */
    if (*runner->warning && !(sources->shared.one_shot && source->class->finds_jobs))
        log_line("source %s: %s", source->class->name, runner->warning);
}

void outcome_late(struct source_set *sources, struct runner *runner)
{
    char path[160], cause[256];
    /* A search for hardware that was not there before leaves no hole in the records. */
    if (runner->state == RUNNER_ABSENT && clock_steady() < runner->started + NS_PER_SECOND)
        return;
    runner->late++;
    sources->late_reads++;
    if (*runner_waits_for(runner, path))
        snprintf(cause, sizeof cause, "%s: no answer", path);
    else
        snprintf(cause, sizeof cause, "no answer in time");
    report(sources, runner, RUNNER_HUNG, ETIMEDOUT, cause);
}
