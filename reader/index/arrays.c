#include "reader/index/arrays.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/index/jobs.h"
#include "reader/summaries/entry.h"
#include "reader/summaries/fingerprint.h"

enum {
    MOST_PROBLEMS = 20
};

/* Many tasks may share a damaged file. */
static void add_losses(struct problems *all, const struct problems *more)
{
    for (size_t i = 0; i < more->list.count && all->list.count < MOST_PROBLEMS; i++) {
        const struct js_problem *problem = &more->list.items[i];
        bool is_new = problem->loses_data;
        for (size_t j = 0; is_new && j < all->list.count; j++)
            is_new = !text_equal(all->list.items[j].file, problem->file);
        if (is_new)
            problems_add_all(all, problem, 1);
    }
}

static void read_task(struct index *index, struct js_archive *archive, const struct pick *pick,
                      struct array_tasks *tasks)
{
    struct js_run *run = NULL;
    if (job_open_run(index, archive, pick->job, pick->number, &run) < 0)
        return;
    const struct kept_summary *kept = run_usable_summary(run, false);
    struct js_summary *summary = NULL;
    struct task task;
    index_note_memory(index, (!kept || figures_open(run, kept, &summary, NULL) != -ENOMEM) &&
                                 task_read(&task, run, summary, &tasks->memory) &&
                                 ARRAY_PUSH(tasks->list, task));
    add_losses(&tasks->problems, summary ? &summary->problems : &run->problems);
    js_summary_free(summary);
    js_run_unref(run);
}

void array_tasks_read(struct index *index, struct js_archive *archive, int64_t id,
                      struct array_tasks *tasks)
{
    struct filter filter = {.now = index->now, .period = ALL_TIME, .limit = SIZE_MAX, .array = id};
    struct picks picks = {0};
    struct problems failures = {0};
    picks_choose(index, &filter, &archive->view, &picks, &failures);
    filter.wants_summaries = true;
    if (picks.list.count)
        picks_summarize_all(index, &filter, &archive->view, &failures);
    add_losses(&tasks->problems, &failures);
    for (size_t i = 0; i < picks.list.count && index_is_good(index); i++)
        read_task(index, archive, &picks.list.items[i], tasks);
    index_note_memory(index, !failures.out_of_memory && !tasks->problems.out_of_memory);
    tasks->n_arrays = tasks_group(tasks->list.items, tasks->list.count);
    problems_free(&failures);
    picks_free(&picks);
}

void array_tasks_free(struct array_tasks *tasks)
{
    free(tasks->list.items);
    problems_free(&tasks->problems);
    arena_free(&tasks->memory);
    *tasks = (struct array_tasks){0};
}

static const char *state_of(const struct js_task_counts *counts)
{
    return counts->n_running     ? "RUNNING"
           : counts->n_pending   ? (counts->n_pending < counts->n_tasks ? "RUNNING" : "PENDING")
           : counts->n_failed    ? "FAILED"
           : counts->n_cancelled ? "CANCELLED"
                                 : "COMPLETED";
}

/* It has the facts on which its tasks agree. */
static bool describe(struct run_record *record, const struct task_set *set, struct arena *memory)
{
    struct accounting_record *accounting = &record->accounting;
    const char **facts = accounting->facts;
    bool differs[ACCOUNTING_N_FACTS] = {[ACCOUNTING_ELAPSED] = true,
                                        [ACCOUNTING_EXIT_CODE] = true,
                                        [ACCOUNTING_CPU_SECONDS] = true,
                                        [ACCOUNTING_GPU_SECONDS] = true};
    char id[32];
    snprintf(id, sizeof id, "array:%lld", (long long)set->runs->id.array);
    *record = (struct run_record){
        .info = {.subject = JS_SUBJECT_ARRAY, .n_tasks = set->counts.n_tasks}, .accounting.id = id};
    const struct task *first = set->runs;
    for (const struct task *run = set->runs; run < set->runs + set->n_runs; run++) {
        first = run->submit < first->submit ? run : first;
        if (set->started.count && !run->has_started)
            continue;
        for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++) {
            differs[i] |= i != ACCOUNTING_ACCOUNT /* by which a viewer may see it */ && facts[i] &&
                          run->facts[i] && !text_equal(facts[i], run->facts[i]);
            facts[i] = differs[i] ? NULL : run->facts[i] ? run->facts[i] : facts[i];
        }
        if (run->start && (!record->info.start || run->start < record->info.start))
            record->info.start = run->start;
        record->info.end = run->end > record->info.end ? run->end : record->info.end;
    }
    facts[ACCOUNTING_SUBMIT] = first->facts[ACCOUNTING_SUBMIT];
    facts[ACCOUNTING_STATE] = state_of(&set->counts);
    record->running_until = text_equal(facts[ACCOUNTING_STATE], "RUNNING") ? INT64_MAX : 0;
    bool good = record_copy_text(accounting, memory);
    record->info.job = accounting->id;
    record->cluster = facts[ACCOUNTING_CLUSTER];
    return good;
}

/* The run keeps it encoded, as a pruned run does, so that it needs the index no more. */
static void keep_summary(struct index *index, struct js_run *run, const struct task_set *set)
{
    struct js_summary *summary = NULL;
    struct map_writer frame = {0};
    if (!index_note(index, array_summarize(run, set, &summary, &index->cause)))
        return;
    problems_append(&summary->problems, &run->problems);
    size_t start = put_frame_start(&frame);
    put_map(&frame, NULL, 2);
    figures_write(&frame, summary);
    put_frame_end(&frame, start);
    const uint8_t *copy = frame.failure || summary->problems.out_of_memory
                              ? NULL
                              : arena_copy(&run->memory, frame.bytes.data, frame.bytes.size, 1);
    if (index_note_memory(index, copy))
        run->record.summaries[SUMMARY_COMPUTED] =
            (struct kept_summary){copy, frame.bytes.size, rules_fingerprint(run->archive), true};
    free(frame.bytes.data);
    js_summary_free(summary);
}

struct js_run *array_open(struct index *index, struct js_archive *archive,
                          const struct array_tasks *tasks, size_t instance)
{
    struct arena memory = {0};
    struct task_set wanted = {0};
    struct run_records all = {.list.count = tasks->n_arrays};
    all.list.items = arena_alloc(&memory, tasks->n_arrays, sizeof *all.list.items);
    const struct task *next = tasks->list.items, *end = next + tasks->list.count;
    for (size_t i = 0; i < tasks->n_arrays && index_note_memory(index, all.list.items); i++) {
        struct task_set other = {0}, *set = i == instance ? &wanted : &other;
        for (set->runs = next; next < end && next->instance == i; next++)
            set->n_runs++;
        index_note_memory(index, task_set_count(set) && describe(&all.list.items[i], set, &memory));
        free(other.started.items);
    }
    struct js_run *run = NULL;
    if (index_is_good(index) && wanted.runs &&
        index_note(index, run_new(archive, &all, instance, &memory, &run, &index->cause))) {
        run->example_task = arena_strdup(
            &run->memory, wanted.started.count ? wanted.started.items->job : wanted.runs->job);
        problems_append(&run->problems, &tasks->problems);
        if (index_note_memory(index, run->example_task && !run->problems.out_of_memory))
            keep_summary(index, run, &wanted);
    }
    free(wanted.started.items);
    arena_free(&memory);
    if (index_is_good(index))
        return run;
    js_run_unref(run);
    return NULL;
}

/* ---- In a list ---- */

struct run_name {
    char text[REC_MAX_NAME + 32];
};

static struct run_name name_run(const char *job, size_t number)
{
    struct run_name name;
    snprintf(name.text, sizeof name.text, "%zu %s", number, job);
    return name;
}

/* Gives the pick its array, and adds the runs of all that array's tasks to `joined`. */
static void join(struct index *index, struct js_archive *archive, struct pick *pick,
                 struct names *joined)
{
    struct array_tasks tasks = {0};
    size_t instance = SIZE_MAX;
    array_tasks_read(index, archive, task_id_parse(pick->job).array, &tasks);
    for (size_t i = 0; i < tasks.list.count; i++)
        if (tasks.list.items[i].number == pick->number &&
            text_equal(tasks.list.items[i].job, pick->job))
            instance = tasks.list.items[i].instance;
    for (size_t i = 0; i < tasks.list.count; i++) {
        const struct task *task = &tasks.list.items[i];
        if (task->instance == instance)
            index_note_memory(index,
                              names_add(joined, name_run(task->job, task->number).text) >= 0);
    }
    if (instance != SIZE_MAX)
        pick->array = array_open(index, archive, &tasks, instance);
    array_tasks_free(&tasks);
}

void picks_join_arrays(struct index *index, struct js_archive *archive, struct picks *picks)
{
    struct names joined = {0};
    size_t n_kept = 0;
    for (size_t i = 0; i < picks->list.count && index_is_good(index); i++) {
        struct pick pick = picks->list.items[i];
        if (names_find(&joined, name_run(pick.job, pick.number).text) >= 0)
            continue;
        if (task_id_parse(pick.job).array)
            join(index, archive, &pick, &joined);
        picks->list.items[n_kept++] = pick;
    }
    picks->list.count = n_kept;
    names_free(&joined);
}
