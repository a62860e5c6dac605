#include "reader/metrics/pass.h"

#include <stdlib.h>

#include "reader/input/pool.h"

enum {
    BYTES_PER_VALUE = 12, /* in chunks, with its share of the one being built and of a table */
    MOST_ROWS_HELD = WINDOW_ROWS + 192,
    BYTES_PER_INTERVAL = 40 * sizeof(struct signal_part), /* of a history, for all recipes */
    JOBS_WORTH_A_THREAD = 4,
    MOST_ROWS_UNSAVED = 64
};

/* How a running job stands with its host's state. */
struct job_progress {
    struct saved_job saved; /* from the state, or in `fresh` */
    struct bytes fresh;
    bool seeks_boundary; /* it was restored, and `counted` is yet to be found among its samples */
    struct instant counted;
};

struct host_pass {
    const struct pass_plan *plan;
    struct pass_job *jobs;
    struct stream stream;
    bool has_claimed;
    bool reads; /* in this round */
    ARRAY(size_t) due;

    struct host_state state;
    struct job_progress *progress; /* NULL unless the jobs are running */
};

static bool start_digest(struct host_pass *pass, size_t index)
{
    struct pass_job *job = &pass->jobs[index];
    struct stream_job *samples = &pass->stream.jobs[index];
    struct timeline *timeline = samples->timeline ? samples->timeline : timeline_new(samples->span);
    job->digest = timeline ? digest_new(pass->plan->summary, job->run, timeline, job->grid) : NULL;
    samples->timeline = job->digest ? timeline : NULL;
    return job->digest;
}

static void drop_digest(struct host_pass *pass, size_t index)
{
    if (!pass->jobs[index].digest)
        timeline_free(pass->stream.jobs[index].timeline);
    digest_free(pass->jobs[index].digest);
    pass->jobs[index].digest = NULL;
    pass->stream.jobs[index].timeline = NULL;
}

/* ---- Running jobs ---- */

static bool restore_job(struct host_pass *pass, size_t index)
{
    struct job_progress *progress = &pass->progress[index];
    struct stream_job *samples = &pass->stream.jobs[index];
    progress->saved = host_state_find(&pass->state, samples->span);
    if (!progress->saved.size)
        return true;
    int result =
        start_digest(pass, index)
            ? digest_restore(pass->jobs[index].digest, progress->saved, samples, &progress->counted)
            : -ENOMEM;
    progress->seeks_boundary = result > 0 && !samples->wants_nothing;
    if (result <= 0) {
        progress->saved.size = 0;
        drop_digest(pass, index);
    }
    return result >= 0;
}

/* The next call reads from the last sample but one, so the place must lie before that. */
static void aim_resume_point(struct resume_point *resume_point, const struct span *span)
{
    if (resume_point->end.wall && instant_order(span->last, resume_point->end) <= 0)
        return;
    int64_t spacing = (span->info.end - span->info.start) / (int64_t)(span->n_samples + 1);
    resume_point->end = span->last;
    resume_point->lead = span->interval * 5 / 2;
    if (span->n_samples > MARGIN_ROWS && spacing < resume_point->lead / MARGIN_ROWS)
        resume_point->lead = spacing * MARGIN_ROWS;
}

static int fail_store(int result, const char *host, struct js_error *error)
{
    errno = -result;
    return result < 0 ? error_set(error, -result, "the state of %s's running jobs: %m", host) : 0;
}

static int load_state(struct host_pass *pass, const char *host, struct js_error *error)
{
    const struct pass_plan *plan = pass->plan;
    pthread_mutex_lock(plan->store_lock);
    int result = plan->store->get(plan->store->context, host, &pass->state.stored);
    pthread_mutex_unlock(plan->store_lock);
    if (result < 0)
        return fail_store(result, host, error);
    pass->stream.plan.resume_point = &pass->state.resume_point;
    bool good = (pass->progress = calloc(pass->stream.n_jobs, sizeof *pass->progress)) &&
                host_state_read(&pass->state, plan->state_version);
    for (size_t i = 0; good && i < pass->stream.n_jobs; i++) {
        aim_resume_point(&pass->state.resume_point, pass->stream.jobs[i].span);
        good = restore_job(pass, i);
    }
    return good ? 0 : error_no_memory(error);
}

static int store_state(const struct host_pass *pass, const char *host, struct js_error *error)
{
    const struct pass_plan *plan = pass->plan;
    ARRAY(struct saved_job) jobs = {0};
    struct bytes state = {0};
    bool good = true, has_changed = false;
    for (size_t i = 0; good && i < pass->stream.n_jobs; i++) {
        has_changed |= pass->progress[i].fresh.size > 0;
        good = !pass->progress[i].saved.size || ARRAY_PUSH(jobs, pass->progress[i].saved);
    }
    int result = good ? 0 : -ENOMEM;
    if (good && (has_changed || jobs.count != pass->state.jobs.count)) {
        good = host_state_write(&pass->state, plan->state_version, jobs.items, jobs.count, &state);
        pthread_mutex_lock(plan->store_lock);
        result =
            good ? plan->store->put(plan->store->context, host, state.data, state.size) : -ENOMEM;
        pthread_mutex_unlock(plan->store_lock);
    }
    free(jobs.items);
    free(state.data);
    return fail_store(result, host, error);
}

static int save_job(struct job_progress *progress, struct digest *digest, size_t n_margin_rows,
                    struct js_error *error)
{
    if (!digest_save(digest, n_margin_rows, &progress->fresh))
        return error_no_memory(error);
    progress->saved.data = progress->fresh.data;
    progress->saved.size = progress->fresh.size;
    return 0;
}

static int find_boundary(struct job_progress *progress, struct digest *digest,
                         struct js_error *error)
{
    const struct timeline *timeline = digest->timeline;
    size_t end = 0;
    while (end < timeline->samples.count &&
           instant_order(timeline->samples.items[end]->at, progress->counted) <= 0)
        end++;
    progress->seeks_boundary = false;
    digest->boundary = end - 1;
    if (end && instant_order(timeline->samples.items[end - 1]->at, progress->counted) == 0)
        return 0;
    return error_set(error, ESTALE, "the files of %s changed while they were being read",
                     timeline->span->info.name);
}

/* If the newest samples cannot be judged yet, an earlier state stays, and they are read again. */
static int take_running_rest(struct job_progress *progress, struct digest *digest,
                             struct js_error *error)
{
    const struct timeline *timeline = digest->timeline;
    int result = 0;
    if (!timeline->samples.count)
        return 0;
    if (timeline->samples.count > digest->boundary + MOST_ROWS_UNSAVED)
        result = digest_catch_up(digest, error);
    if (!result && digest->has_windows)
        result = save_job(progress, digest, MARGIN_ROWS, error);
    if (!result)
        result = digest_take_rest(digest, error);
    return !result && digest->is_settled ? save_job(progress, digest, 1, error) : result;
}

/* ---- All jobs ---- */

static int digest_samples(struct host_pass *pass, size_t index, struct js_error *error)
{
    const struct stream_job *samples = &pass->stream.jobs[index];
    struct job_progress *progress = pass->progress ? &pass->progress[index] : NULL;
    int result = samples->is_done ? stream_job_result(samples, error) : 0;
    if (!result && !pass->jobs[index].digest && !start_digest(pass, index))
        result = error_no_memory(error);
    struct digest *digest = pass->jobs[index].digest;
    if (!result && progress && progress->seeks_boundary)
        result = find_boundary(progress, digest, error);
    if (!result)
        result = digest_advance(digest, samples->n_settled, error);
    if (result < 0 || !samples->is_done)
        return result;
    result =
        progress ? take_running_rest(progress, digest, error) : digest_take_rest(digest, error);
    return result < 0 || digest_conclude(digest) ? result : error_no_memory(error);
}

static int work_on_job(struct host_pass *pass, size_t index, struct js_error *error)
{
    struct pass_job *job = &pass->jobs[index];
    struct stream_job *samples = &pass->stream.jobs[index];
    struct js_error failure;
    job->failure = digest_samples(pass, index, &failure);
    if (job->failure == -ENOMEM || (job->failure && !(job->message = strdup(failure.message))))
        return error_no_memory(error);
    if (job->failure) {
        drop_digest(pass, index);
        samples->is_done = true;
        if (pass->progress)
            pass->progress[index].saved.size = 0;
    }
    if (!samples->is_done)
        return 0;
    samples->timeline = NULL; /* it is the digest's */
    return pass->plan->finish(job, error);
}

/* The first chunk shows how wide the host is. */
static void claim_memory(struct host_pass *pass)
{
    const struct stream *stream = &pass->stream;
    size_t n_rows = 0, most_intervals = pass->plan->summary->most_intervals;
    for (size_t i = 0; i < stream->n_jobs; i++)
        n_rows += stream->jobs[i].span->n_samples;
    size_t n_intervals = n_rows < most_intervals ? n_rows : most_intervals;
    pool_claim(stream->loader,
               chunk_width(stream->chunk) * BYTES_PER_VALUE *
                       (n_rows < MOST_ROWS_HELD ? n_rows + MARGIN_ROWS : MOST_ROWS_HELD) +
                   n_intervals * BYTES_PER_INTERVAL + stream->loader->stored.capacity +
                   stream->loader->inflated.capacity);
    pass->has_claimed = true;
}

/* One task of a round reads the next chunk, while the others work on what has been read. It is the
 * first, so that all chunks come from one thread's memory. */
static int do_task(void *context, size_t task, struct loader *loader, void **product,
                   struct js_error *error)
{
    (void)loader, (void)product;
    struct host_pass *pass = context;
    return pass->reads && !task ? stream_read(&pass->stream, error)
                                : work_on_job(pass, pass->due.items[task - pass->reads], error);
}

static int do_round(struct host_pass *pass, struct js_error *error)
{
    struct stream *stream = &pass->stream;
    pass->due.count = 0;
    for (size_t i = 0; i < stream->changed.count; i++) {
        const struct stream_job *samples = stream->changed.items[i];
        size_t index = (size_t)(samples - stream->jobs);
        if ((samples->is_done || digest_is_due(pass->jobs[index].digest, samples->n_settled)) &&
            !ARRAY_PUSH(pass->due, index))
            return error_no_memory(error);
    }
    pass->reads = !stream->is_done;
    size_t n_tasks = pass->due.count + pass->reads, worth = n_tasks / JOBS_WORTH_A_THREAD + 1;
    size_t n_threads = worth > 1 ? pool_share_of_threads(stream->loader) : 1;
    int result = 0;
    if (n_threads > 1)
        result = pool_run(&(struct pool_job){n_tasks, pass, .work = do_task},
                          n_threads < worth ? n_threads : worth, error);
    /* By itself it reads last, when the windows have dropped their chunks. */
    for (size_t task = n_tasks; n_threads <= 1 && !result && task-- > 0;)
        result = do_task(pass, task, NULL, NULL, error);
    if (!result && stream->chunk && !pass->has_claimed)
        claim_memory(pass);
    return !result && pass->reads ? stream_distribute(stream, error) : result;
}

static void end_pass(struct host_pass *pass)
{
    for (size_t i = 0; i < pass->stream.n_jobs; i++) {
        if (!pass->jobs[i].digest)
            timeline_free(pass->stream.jobs[i].timeline);
        if (pass->progress)
            free(pass->progress[i].fresh.data);
    }
    stream_free(&pass->stream);
    host_state_free(&pass->state);
    free(pass->stream.jobs);
    free(pass->progress);
    free(pass->due.items);
}

int pass_run(const struct pass_plan *plan, struct pass_job *jobs, size_t n_jobs,
             struct loader *loader, struct js_error *error)
{
    const char *host = jobs->run->spans[jobs->host].info.name;
    struct host_pass pass = {plan, jobs,
                             .stream = {{jobs->run->archive, plan->spill, .wanted = WANT_ALL},
                                        loader,
                                        calloc(n_jobs, sizeof(struct stream_job)),
                                        .n_jobs = n_jobs}};
    if (!pass.stream.jobs)
        return error_no_memory(error);
    for (size_t i = 0; i < n_jobs; i++)
        pass.stream.jobs[i] = stream_job_of(&jobs[i].run->spans[jobs[i].host]);
    int result = plan->store ? load_state(&pass, host, error) : 0;
    if (!result)
        result = stream_start(&pass.stream, error);
    for (pass.reads = true; !result && pass.reads;)
        result = do_round(&pass, error);
    if (!result && plan->store)
        result = store_state(&pass, host, error);
    end_pass(&pass);
    return result;
}
