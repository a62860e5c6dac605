#include "reader/metrics/tasks.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "record/catalog.h"

/* The scheduler forgets an array soon after its end, and cannot use its id again before that. */
#define FORGOTTEN_AFTER (3600 * NS_PER_SECOND)

enum {
    MOST_INDEXES = 4000001 /* Slurm's limit on MaxArraySize */
};

static bool has_state(const struct task *task, const char *states)
{
    return task->facts[ACCOUNTING_STATE] && catalog_matches(states, task->facts[ACCOUNTING_STATE]);
}

static bool copy_text(const char **text, struct arena *memory)
{
    return !*text || (*text = arena_strdup(memory, *text));
}

static bool read_summary(struct task *task, const struct js_summary *summary, struct arena *memory)
{
    const struct definitions *definitions = summary->run->archive->definitions;
    task->quality = summary->quality;
    task->is_sampled = summary->quality.n_hosts_with_data;
    task->elapsed = (double)summary->quality.elapsed / 1e9;
    task->cores = task->cores > 0 ? task->cores : (double)summary->quality.n_cores;
    task->memory_needed = summary->memory_needed;
    if (summary->quality.memory_held)
        task->memory_held = (double)summary->quality.memory_held;
    const struct js_metric *peak = &summary->metrics[metric_index(definitions, "memory_peak")];
    task->memory_peak = peak->shared ? NAN : peak->value;

    task->n_findings = summary->findings.list.count;
    task->findings = arena_alloc(memory, task->n_findings + 1, sizeof *task->findings);
    task->metrics =
        arena_copy(memory, summary->metrics, definitions->metrics.count, sizeof *task->metrics);
    bool good = task->findings && task->metrics;
    for (size_t i = 0; good && i < definitions->metrics.count; i++)
        task->metrics[i].reason = task->metrics[i].note = NULL;
    for (size_t i = 0; good && i < task->n_findings; i++) {
        const struct js_finding *found = js_summary_finding(summary, i);
        struct js_finding *kept = &task->findings[i];
        *kept = (struct js_finding){.rule = found->rule,
                                    .message = found->message,
                                    .advice = found->advice,
                                    .core_hours = found->core_hours,
                                    .follows = found->follows,
                                    .gpu_hours = found->gpu_hours,
                                    .sbatch = found->sbatch};
        good = copy_text(&kept->rule, memory) && copy_text(&kept->message, memory) &&
               copy_text(&kept->advice, memory) && copy_text(&kept->follows, memory) &&
               copy_text(&kept->sbatch, memory);
    }
    return good;
}

/* A script may complete although its program was killed. */
static enum task_outcome outcome_of(const struct task *task, const struct js_run *run)
{
    if (has_state(task, "PENDING REQUEUED REQUEUE_HOLD") && !run->info.running)
        return TASK_PENDING;
    if (!task->has_started)
        return run->record.accounting.end || task->facts[ACCOUNTING_STATE] ? TASK_CANCELLED
                                                                           : TASK_PENDING;
    if (run->info.running || has_state(task, "RUNNING SUSPENDED COMPLETING RESIZING"))
        return TASK_RUNNING;
    for (size_t i = 0; i < task->n_findings; i++)
        if (text_equal(task->findings[i].rule, "out_of_memory"))
            return TASK_FAILED;
    bool has_completed = task->facts[ACCOUNTING_STATE] ? has_state(task, "COMPLETED")
                                                       : run->has_end || run->record.accounting.end;
    return has_completed ? TASK_COMPLETED : TASK_FAILED;
}

bool task_read(struct task *task, const struct js_run *run, const struct js_summary *summary,
               struct arena *memory)
{
    int64_t submit = record_time(&run->record.accounting, ACCOUNTING_SUBMIT);
    struct job_facts facts = job_facts_read(run);
    *task = (struct task){.job = arena_strdup(memory, run->info.job),
                          .submit = submit ? submit : run_time(&run->record),
                          .start = run->info.start,
                          .end = run->info.end,
                          .has_started = run->info.n_hosts || !run->record.accounting.never_started,
                          .is_pruned = run->info.pruned,
                          .elapsed = facts.elapsed,
                          .cores = facts.cores,
                          .time_limit = job_number(run, "time_limit"),
                          .memory_peak = NAN,
                          .memory_needed = NAN,
                          .memory_held = facts.memory_request / fmax(1, (double)facts.n_nodes),
                          .number = run->record.info.number};
    bool good = task->job && (!summary || read_summary(task, summary, memory));
    for (size_t i = 0; good && i < ACCOUNTING_N_FACTS; i++) {
        task->facts[i] = js_run_fact(run, accounting_fact_names[i]);
        good = copy_text(&task->facts[i], memory);
    }
    if (good) {
        task->id = task_id_parse(task->job);
        task->outcome = outcome_of(task, run);
    }
    return good;
}

/* ---- Arrays that share an id ---- */

static bool differ_in(const struct task *a, const struct task *b, enum accounting_fact fact)
{
    return a->facts[fact] && b->facts[fact] && !text_equal(a->facts[fact], b->facts[fact]);
}

static bool have_one_owner(const struct task *a, const struct task *b)
{
    return !differ_in(a, b, ACCOUNTING_CLUSTER) && !differ_in(a, b, ACCOUNTING_USER);
}

/* Ranges come first, and of a task's runs, one that is waiting comes last. */
static int by_array_and_index(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    int order = ORDER(a->instance, b->instance);
    order = order ? order : ORDER(a->id.index, b->id.index);
    order = order ? order : ORDER(a->start ? a->start : a->submit, b->start ? b->start : b->submit);
    order = order ? order : strcmp(a->job, b->job);
    return order ? order : ORDER(a->number, b->number);
}

static int by_submit(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    int order = ORDER(a->submit, b->submit);
    order = order ? order : ORDER(b->is_repeat, a->is_repeat);
    return order ? order : by_array_and_index(left, right);
}

static void find_repeats(struct task *tasks, size_t count)
{
    array_sort(tasks, count, sizeof *tasks, by_array_and_index);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = i; !tasks[i].id.range && j-- && tasks[j].id.index == tasks[i].id.index;) {
            if (!have_one_owner(&tasks[i], &tasks[j]))
                continue;
            tasks[i].is_repeat = !has_state(&tasks[j], "REQUEUED PREEMPTED NODE_FAIL PENDING");
            break;
        }
    }
}

/* Requeueing gives a task a new time of submission, so that alone does not start another array. */
static bool starts_anew(const struct task *task, const struct task *first, int64_t last_seen)
{
    int64_t pause = task->submit - last_seen;
    return pause > LONGEST_JOB || (pause > FORGOTTEN_AFTER &&
                                   (task->is_repeat || differ_in(task, first, ACCOUNTING_NAME)));
}

/* With no time of submission, a task that waits has no time at all. It is of the latest array. */
static void date_waiting(struct task *tasks, size_t count)
{
    int64_t latest = 0;
    for (size_t i = 0; i < count; i++)
        latest = tasks[i].submit > latest ? tasks[i].submit : latest;
    for (size_t i = 0; i < count; i++)
        tasks[i].submit = tasks[i].submit ? tasks[i].submit : latest;
}

size_t tasks_group(struct task *tasks, size_t count)
{
    const size_t none = SIZE_MAX;
    size_t n_arrays = 0;
    date_waiting(tasks, count);
    find_repeats(tasks, count);
    array_sort(tasks, count, sizeof *tasks, by_submit);
    for (size_t i = 0; i < count; i++)
        tasks[i].instance = none;
    for (const struct task *first = tasks; first && first < tasks + count; first++) {
        if (first->instance != none)
            continue;
        int64_t last_seen = first->submit;
        for (size_t i = (size_t)(first - tasks); i < count; i++) {
            if (tasks[i].instance != none || !have_one_owner(&tasks[i], first))
                continue;
            if (starts_anew(&tasks[i], first, last_seen))
                break;
            tasks[i].instance = n_arrays;
            last_seen = tasks[i].submit > last_seen ? tasks[i].submit : last_seen;
            last_seen = tasks[i].end > last_seen ? tasks[i].end : last_seen;
        }
        n_arrays++;
    }
    array_sort(tasks, count, sizeof *tasks, by_array_and_index);
    return n_arrays;
}

/* ---- Counting ---- */

static void count_task(struct js_task_counts *counts, enum task_outcome outcome)
{
    size_t *const of_outcome[] = {&counts->n_completed, &counts->n_failed, &counts->n_running,
                                  &counts->n_pending, &counts->n_cancelled};
    ++*of_outcome[outcome];
    counts->n_tasks++;
}

static bool count_range(struct js_task_counts *counts, const struct task *range, uint8_t *counted)
{
    struct index_range part;
    const char *rest = range->id.range;
    while (task_range_next(&rest, &part)) {
        for (int64_t i = part.first; i <= part.last && i < MOST_INDEXES; i += part.step) {
            if (!counted[i])
                count_task(counts, range->outcome);
            counted[i] = true;
        }
    }
    return *rest == '%' || *rest == ']';
}

/* Accounting that was taken at several times has several ranges, of which tasks have since started
 * or been cancelled. */
static bool count_ranges(struct task_set *set)
{
    uint8_t *counted = calloc(MOST_INDEXES, 1);
    if (!counted)
        return false;
    const struct task *end = set->runs + set->n_runs;
    for (const struct task *run = set->runs; run < end; run++)
        if (!run->id.range && run->id.index < MOST_INDEXES)
            counted[run->id.index] = true;
    for (int pass = 0; pass < 2; pass++)
        for (const struct task *run = set->runs; run < end && run->id.range; run++)
            if ((run->outcome == TASK_CANCELLED) == (pass == 0))
                set->counts.may_have_more |= !count_range(&set->counts, run, counted);
    free(counted);
    return true;
}

/* A task that was requeued may have gone on from where it had got to, so to run in one go it may
 * need the time of all its runs, and the memory of any. */
static struct task join_runs(const struct task *earlier, const struct task *later)
{
    struct task both = later->has_started ? *later : *earlier;
    both.outcome = later->outcome == TASK_CANCELLED ? TASK_FAILED : later->outcome;
    both.facts[ACCOUNTING_STATE] = later->facts[ACCOUNTING_STATE];
    if (!later->has_started)
        return both;
    both.elapsed += earlier->elapsed;
    both.memory_peak = fmax(both.memory_peak, earlier->memory_peak);
    if (isnan(earlier->memory_needed) || earlier->memory_needed > both.memory_needed)
        both.memory_needed = earlier->memory_needed;
    return both;
}

bool task_set_count(struct task_set *set)
{
    for (const struct task *run = set->runs, *end = run + set->n_runs; run < end;) {
        struct task task = *run++;
        if (task.id.range)
            continue;
        bool was_requeued = false;
        for (; run < end && run->id.index == task.id.index; run++) {
            was_requeued |= task.has_started;
            task = task.has_started ? join_runs(&task, run) : *run;
        }
        count_task(&set->counts, task.outcome);
        set->counts.n_requeued += was_requeued;
        set->counts.n_unsampled += task.has_started && !task.is_sampled;
        set->counts.n_pruned += task.is_pruned;
        if (task.has_started && !ARRAY_PUSH(set->started, task))
            return false;
    }
    return !set->runs->id.range || count_ranges(set);
}
