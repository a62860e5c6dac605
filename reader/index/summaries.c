#include "reader/index/summaries.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/index/refresh.h"
#include "reader/metrics/summary.h"
#include "reader/summaries/entry.h"
#include "reader/summaries/fingerprint.h"

#define LONGEST_WAIT (2 * NS_PER_SECOND)

/* ---- Batches ---- */

static int64_t time_of_stored(const struct js_run *run)
{
    const struct kept_summary *stored = &run->record.summaries[SUMMARY_STORED];
    struct arena memory = {0};
    struct summary_entry entry;
    int64_t made = stored->frame && entry_read(stored->frame, stored->size, &memory, &entry) == 0
                       ? entry.made
                       : 0;
    arena_free(&memory);
    return made;
}

static int take_summary(void *context, size_t index, struct js_summary *summary,
                        const struct js_error *failure, struct js_error *error)
{
    struct summary_batch *batch = context;
    struct made_summary *made = &batch->made[index];
    const struct js_problem *problem;
    for (size_t i = batch->runs.items[index]->problems.list.count;
         summary && !made->unreadable && (problem = js_summary_problem(summary, i)); i++) {
        if (problem->kind == JS_PROBLEM_UNREADABLE &&
            asprintf(&made->unreadable, "%s: %s", problem->file, problem->cause) < 0) {
            made->unreadable = NULL;
            return error_no_memory(error);
        }
    }
    if (summary)
        entry_write(&made->frame, summary, time_of_stored(summary->run));
    if (summary && !made->frame.failure) {
        char *tight = realloc(made->frame.bytes.data, made->frame.bytes.size);
        made->frame.bytes.data = tight ? tight : made->frame.bytes.data;
        return 0;
    }
    made->frame.bytes.size = 0;
    made->code = summary ? E2BIG : failure->code;
    made->failure =
        strdup(summary ? "its summary would be past a limit of the format" : failure->message);
    return made->failure && made->frame.failure != -ENOMEM ? 0 : error_no_memory(error);
}

int summary_batch_make(struct summary_batch *batch, const struct state_store *store,
                       struct js_error *error)
{
    if (!(batch->made = calloc(batch->runs.count + 1, sizeof *batch->made)))
        return error_no_memory(error);
    if (!batch->runs.count)
        return 0;
    return store ? summarize_running(batch->runs.items, batch->runs.count, store, take_summary,
                                     batch, error)
                 : summarize_runs(batch->runs.items, batch->runs.count, take_summary, batch, error);
}

void made_summary_free(struct made_summary *made)
{
    free(made->frame.bytes.data);
    free(made->failure);
    free(made->unreadable);
}

void summary_batch_free(struct summary_batch *batch)
{
    for (size_t i = 0; i < batch->runs.count; i++) {
        js_run_unref(batch->runs.items[i]);
        if (batch->made)
            made_summary_free(&batch->made[i]);
    }
    free(batch->runs.items);
    free(batch->made);
    *batch = (struct summary_batch){0};
}

/* ---- Into the index ---- */

static void attach(struct index *index, const char *id, uint64_t fingerprint,
                   enum summary_kind kind, const void *frame, size_t size)
{
    struct job *job = job_get(index, id);
    for (size_t i = 0; job && i < job->runs.list.count; i++) {
        struct run_record *run = &job->runs.list.items[i];
        if (run->info.pruned || run_fingerprint(run) != fingerprint)
            continue;
        run->summaries[kind] = (struct kept_summary){arena_copy(&index->memory, frame, size, 1),
                                                     size, rules_fingerprint(index->archive), true};
        if (index_note_memory(index, run->summaries[kind].frame))
            job_store(index, job, false);
    }
}

static enum summary_kind kind_for(const struct js_run *run)
{
    return run->info.running ? SUMMARY_RUNNING : SUMMARY_COMPUTED;
}

static void summarize_batch(struct index *index, struct summary_batch *batch,
                            const struct state_store *store, struct problems *problems)
{
    if (index_is_good(index))
        index_note(index, summary_batch_make(batch, store, &index->cause));
    for (size_t i = 0; i < batch->runs.count && index_is_good(index); i++) {
        struct js_run *run = batch->runs.items[i];
        const struct made_summary *made = &batch->made[i];
        if (made->failure)
            problems_add(problems, JS_PROBLEM_UNREADABLE, index->archive->path, "",
                         "job %s has no metrics: %s", run->info.job, made->failure);
        else
            attach(index, run->info.job, run_fingerprint(&run->record),
                   store ? SUMMARY_RECENT : kind_for(run), made->frame.bytes.data,
                   made->frame.bytes.size);
        index->is_unsaveable |= made->unreadable != NULL;
        js_run_unref(run);
        batch->runs.items[i] = NULL;
    }
    summary_batch_free(batch);
    index_write_layer(index);
    if (index_is_heavy(index))
        index_save(index);
}

/* One that has a summary already only needs its row written anew. */
static void add_run(struct index *index, const struct pick *pick, bool recent,
                    struct summary_batch *batch)
{
    struct js_run *run = NULL;
    if (job_open_run(index, index->archive, pick->job, pick->number, &run) < 0)
        return;
    struct job *job = !recent && run_usable_summary(run, false) ? job_get(index, pick->job) : NULL;
    if (job)
        job_store(index, job, true);
    if (job || !index_is_good(index) || !index_note_memory(index, ARRAY_PUSH(batch->runs, run)))
        js_run_unref(run);
}

static int get_state(void *context, const char *host, struct bytes *state)
{
    struct index *index = context;
    struct arena memory = {0};
    struct item item = index_fetch(index, ITEM_RUNNING, host, 0, &memory);
    if (item.size && index_note_memory(index, bytes_reserve(state, item.size) == 0))
        memcpy(state->data, item.data, state->size = item.size);
    arena_free(&memory);
    return -index->failure.code;
}

static int put_state(void *context, const char *host, const void *state, size_t size)
{
    struct index *index = context;
    item_set(index, index_item(index, ITEM_RUNNING, host, 0), state, size, true);
    return -index->failure.code;
}

int put_no_state(void *context, const char *host, const void *state, size_t size)
{
    (void)context, (void)host, (void)state, (void)size;
    return 0;
}

void index_summarize_running(struct index *index, struct problems *problems)
{
    struct picks running = {0};
    struct summary_batch batch = {0};
    bool is_needed = false;
    picks_find_sampled(index, ALL_TIME, NULL, &running);
    for (size_t i = 0; i < running.list.count; i++)
        add_run(index, &running.list.items[i], true, &batch);
    for (size_t i = 0; i < batch.runs.count; i++)
        is_needed |= !run_usable_summary(batch.runs.items[i], true);
    if (is_needed)
        summarize_batch(index, &batch, &(struct state_store){index, get_state, put_state},
                        problems);
    summary_batch_free(&batch);
    picks_free(&running);
}

/* Where a writer adds up the running jobs, nobody reads them from their start. While it keeps up,
 * only the wanted ones are taken further, and so the hosts' states must stay as they are. */
void index_summarize(struct index *index, struct picks *picks, bool recent,
                     struct problems *problems)
{
    const struct state_store writers_states = {index, get_state, put_no_state};
    bool has_running = false;
    int64_t deadline =
        index->deadline; /* it holds between batches, so that what is done is saved */
    index->deadline = 0;
    picks_sort_for_reading(picks);
    for (size_t first = 0, end; first < picks->list.count && index_is_good(index); first = end) {
        if (deadline_check(deadline, NULL))
            break;
        struct summary_batch batch = {0}, running = {0};
        end = picks_batch_end(picks, first);
        for (const struct pick *pick = picks->list.items + first; pick < picks->list.items + end;
             pick++) {
            if (!pick->is_running || !pick->host || !(recent || index->published))
                add_run(index, pick, false, &batch);
            else if (index_is_fresh(index))
                add_run(index, pick, true, &running);
            else
                has_running = true;
        }
        if (running.runs.count)
            summarize_batch(index, &running, &writers_states, problems);
        summarize_batch(index, &batch, NULL, problems);
    }
    struct problems of_all_users = {0};
    if (has_running)
        index_summarize_running(index, &of_all_users);
    problems_free(&of_all_users);
    if (picks->list.count)
        index_save(index);
    index->deadline = deadline;
    index_has_time(index);
}

void problems_tell_of_pruned(struct problems *problems, size_t count)
{
    if (count)
        problems_add(problems, JS_PROBLEM_ODD, SUMMARIES_FOLDER, "",
                     "the samples of %zu run%s were pruned, so stored summaries answer for them",
                     count, count == 1 ? "" : "s");
}

/* ---- The queue ---- */

struct queued_summary {
    const char *job;
    uint64_t fingerprint;
    enum summary_kind kind;
    const void *frame;
    size_t size;
};

struct summary_queue {
    pthread_mutex_t lock;
    pid_t process; /* a child of fork leaves them to its parent */
    int64_t since;
    ARRAY(struct queued_summary) list;
    struct arena memory;
};

struct summary_queue *summary_queue_new(void)
{
    struct summary_queue *queue = malloc(sizeof *queue);
    if (queue)
        *queue = (struct summary_queue){.lock = PTHREAD_MUTEX_INITIALIZER, .process = getpid()};
    return queue;
}

static void store_queued(struct index *index, void *context)
{
    const struct summary_queue *queue = context;
    ARRAY_EACH (one, queue->list)
        if (!index->is_unsaveable)
            attach(index, one->job, one->fingerprint, one->kind, one->frame, one->size);
    index_write_layer(index);
    index_save(index);
}

/* Failures only cost the work. */
void summary_queue_flush(struct js_archive *archive)
{
    struct summary_queue *queue = archive->queue;
    if (!queue || queue->process != getpid())
        return;
    pthread_mutex_lock(&queue->lock);
    if (queue->list.count)
        index_use(archive, false, false, store_queued, queue, NULL, NULL);
    queue->list.count = 0;
    arena_free(&queue->memory);
    pthread_mutex_unlock(&queue->lock);
}

void summary_queue_add(const struct js_run *run, const struct bytes *frame)
{
    struct summary_queue *queue = run->archive->queue;
    if (queue->process != getpid())
        return;
    pthread_mutex_lock(&queue->lock);
    struct queued_summary one = {
        arena_strdup(&queue->memory, run->info.job), run_fingerprint(&run->record), kind_for(run),
        arena_copy(&queue->memory, frame->data, frame->size, 1), frame->size};
    queue->since = queue->list.count ? queue->since : clock_wall();
    bool is_due = one.job && one.frame && ARRAY_PUSH(queue->list, one) &&
                  llabs(clock_wall() - queue->since) > LONGEST_WAIT;
    pthread_mutex_unlock(&queue->lock);
    if (is_due)
        summary_queue_flush(run->archive);
}

void summary_queue_free(struct summary_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_destroy(&queue->lock);
    free(queue->list.items);
    arena_free(&queue->memory);
    free(queue);
}
