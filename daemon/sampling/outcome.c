#include "daemon/sampling/outcome.h"

#include "base/text.h"
#include "daemon/common/clock.h"
#include "daemon/common/log.h"

#define LONGEST_OPEN_DELAY (300 * NS_PER_SECOND)
#define REPEAT_LOG_AFTER (600 * NS_PER_SECOND)

static bool ended_earlier(const struct source *source, const struct source_wish *wish)
{
    for (const struct source_wish *before = source->wishes.items; before < wish; before++)
        if (before->kind == WISH_END && text_equal(before->subject, wish->subject))
            return true;
    return false;
}

/* A slow source may not know yet that the job, which it saw open, has ended. */
static bool was_open(const struct source *source, const char *id)
{
    struct source_jobs seen = source_jobs(source);
    for (size_t i = 0; i < seen.count; i++)
        if (text_equal(seen.items[i].id, id))
            return true;
    return false;
}

static void grant_begin(struct jobs *jobs, struct source *source, const struct source_wish *wish)
{
    struct js_error error;
    struct job *job = jobs_find(jobs, wish->subject);
    if (job)
        job->reopens |= job->ends && ended_earlier(source, wish);
    else if (job_check_id(wish->subject, &error) < 0)
        source_warn(source, "%s", error.message);
    else if (!was_open(source, wish->subject) &&
             (job = jobs_add(jobs, wish->subject, wish->origin)))
        jobs_mark_begin(jobs, job);
}

static void grant(struct crew *crew, struct runner *runner, const struct source_wish *wish)
{
    struct job *job = jobs_find(crew->jobs, wish->subject);
    switch (wish->kind) {
    case WISH_BEGIN:
        grant_begin(crew->jobs, &runner->source, wish);
        break;
    case WISH_END:
        if (job)
            jobs_mark_end(crew->jobs, job);
        break;
    case WISH_FACT:
        if (job && !job->reopens && job_check_fact(wish->name, wish->text, NULL) == 0)
            jobs_set_fact(crew->jobs, job, wish->name, wish->text);
        break;
    case WISH_PIDS:
        if (job && !job->reopens)
            jobs_set_pids(crew->jobs, job, wish->pids, wish->n_pids);
        break;
    case WISH_FORGET:
        jobs_forget_remains(crew->jobs, wish->text);
        break;
    case WISH_MARK:
        if (text_equal(wish->name, REC_MARK_NOTE))
            marks_note(crew->marks, wish->subject, "%s", wish->text);
        else
            marks_add(crew->marks, (struct rec_mark){wish->name, wish->subject, wish->text},
                      &runner->has_values);
        break;
    }
}

static void grant_wishes(struct crew *crew, struct runner *runner)
{
    struct source *source = &runner->source;
    crew->wants_sample |= source->wants_sample;
    crew->types_changed |= source->types_changed;
    source->wants_sample = source->types_changed = false;
    if (!source->wishes.count)
        return;
    for (size_t i = 0; i < source->wishes.count; i++)
        grant(crew, runner, &source->wishes.items[i]);
    source->wishes.count = 0;
    arena_reset(&source->wish_memory);
}

/* Tells the log, and the records too unless a file is merely missing; but not again and again. */
static void report(struct crew *crew, struct runner *runner, enum runner_state state, int code,
                   const char *cause)
{
    const char *name = runner->source.class->name;
    int64_t now = clock_steady();
    bool is_news = runner->state != state &&
                   (!runner->logged_time || now > runner->logged_time + REPEAT_LOG_AFTER);
    runner->state = state;
    runner->error_time = now;
    snprintf(runner->error, sizeof runner->error, "%.*s", (int)sizeof runner->error - 1, cause);
    if (!is_news || state == RUNNER_ABSENT)
        return;
    runner->logged_time = now;
    log_line("source %s: %s", name, cause);
    if (code != ENOENT)
        marks_note(crew->marks, "", "source %s was not read: %s", name, cause);
}

static void take_failure(struct crew *crew, struct runner *runner)
{
    int code = -runner->result;
    enum runner_state state = code == SOURCE_ABSENT ? RUNNER_ABSENT
                              : code == EINTR       ? RUNNER_HUNG
                                                    : RUNNER_FAILING;
    runner->failures += state != RUNNER_ABSENT;
    runner->next_rescan = 0;
    report(crew, runner, state, code, runner->source.error.message);
    if (runner->is_open)
        return;
    runner->open_delay = 2 * runner->open_delay + crew->config->interval / 2;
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

void outcome_take(struct crew *crew, struct runner *runner)
{
    struct source *source = &runner->source;
    grant_wishes(crew, runner);
    if (!runner->enabled)
        return;
    if (runner->tasks & TASK_READ && runner->is_open) {
        runner->reads++;
        runner->cost += runner->duration;
    }
    if (runner->result < 0)
        take_failure(crew, runner);
    else
        take_success(runner);

    bool is_news = source->warning_changed && !text_equal(runner->warning, source->warning);
    source->warning_changed = false;
    if (!is_news)
        return;
    memcpy(runner->warning, source->warning, sizeof runner->warning);
    if (*runner->warning)
        log_line("source %s: %s", source->class->name, runner->warning);
}

void outcome_late(struct crew *crew, struct runner *runner)
{
    char path[160], cause[256];
    /* A look for hardware that was not there before leaves no hole in the records. */
    if (runner->state == RUNNER_ABSENT && clock_steady() < runner->started + NS_PER_SECOND)
        return;
    runner->late++;
    crew->late_reads++;
    if (*runner_waits_for(runner, path))
        snprintf(cause, sizeof cause, "%s: no answer", path);
    else
        snprintf(cause, sizeof cause, "no answer in time");
    report(crew, runner, RUNNER_HUNG, ETIMEDOUT, cause);
}
