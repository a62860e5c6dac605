/* An array's metrics, how its tasks differ in them, and which tasks stand out. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/metrics/tasks.h"

enum {
    MOST_FAILED = 1000,
    MOST_OUTLIERS = 20, /* in each measure */
    ELAPSED = -1        /* in place of a metric's index */
};

static double centile(const double *sorted, size_t count, double share)
{
    double place = share * (double)(count - 1), below = sorted[(size_t)place];
    return below + (place - floor(place)) * (sorted[(size_t)ceil(place)] - below);
}

static int by_value(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

struct js_spread sort_into_spread(const char *measure, const char *unit, double *values,
                                  size_t count)
{
    array_sort(values, count, sizeof *values, by_value);
    return (struct js_spread){measure,
                              unit,
                              count,
                              .min = values[0],
                              .low = centile(values, count, 0.1),
                              .median = centile(values, count, 0.5),
                              .high = centile(values, count, 0.9),
                              .max = values[count - 1]};
}

static double value_of(const struct task *task, int measure)
{
    if (measure == ELAPSED)
        return task->outcome <= TASK_FAILED ? task->elapsed : NAN;
    return task->metrics ? task->metrics[measure].value : NAN;
}

/* A peak is the highest of any run, and an amount their sum. The rest are means over the tasks'
 * time, or if they do not add up over hosts, over their cores' time. */
static struct js_metric join_metric(const struct metric *metric, int index,
                                    const struct task_set *set)
{
    const char *formula = metric->public.formula;
    bool is_peak =
        metric->formula->kind == FORMULA_CALL && metric->formula->meaning == OVER_HOSTS_MAX;
    bool is_amount =
        metric->public.additive && strstr(formula, "total(") && !strstr(formula, "seconds(");
    struct js_metric all = {.definition = &metric->public, .unrecorded = true, .coverage = NAN};
    double most = NAN, sum = 0, weights = 0, seconds = 0, covered = 0;
    bool lacks_some = false;
    for (const struct task *run = set->runs; run < set->runs + set->n_runs; run++) {
        double value = value_of(run, index), length = fmax(run->elapsed, 1);
        if (!run->has_started)
            continue;
        seconds += length;
        lacks_some |= isnan(value);
        if (run->is_sampled)
            all.unrecorded &= run->metrics[index].unrecorded;
        if (isnan(value))
            continue;
        const struct js_metric *one = &run->metrics[index];
        double weight = metric->public.additive ? length : length * fmax(run->cores, 1);
        most = fmax(most, value);
        sum += is_amount ? value : value * weight;
        weights += weight;
        covered += length * fmin(one->coverage, 1);
        all.bound |= one->bound;
        all.shared |= one->shared;
        all.n_hosts += one->n_hosts;
    }
    all.value = is_peak || isnan(most) ? most : is_amount ? sum : sum / weights;
    if (isnan(all.value)) {
        all.reason = "it is known for none of the tasks";
        all.unrecorded &= set->counts.n_unsampled < set->started.count;
        return all;
    }
    all.coverage = covered / seconds;
    all.unrecorded = false;
    all.note = lacks_some  ? "it is not known for some of the tasks"
               : all.bound ? "it is not exact for some of the tasks"
                           : NULL;
    all.bound |= !lacks_some ? JS_EXACT : is_peak || is_amount ? JS_LOWER_BOUND : JS_ESTIMATE;
    return all;
}

static void add_quality(struct js_quality *all, const struct task_set *set)
{
    double seconds = 0, covered = 0;
    for (const struct task *run = set->runs; run < set->runs + set->n_runs; run++) {
        const struct js_quality *one = &run->quality;
        if (!run->has_started)
            continue;
#define ADD(member) (all->member += one->member)
        ADD(n_nodes), ADD(n_hosts_with_data), ADD(n_cores), ADD(n_physical_cores), ADD(n_samples);
        ADD(n_gaps), ADD(n_reboots), ADD(n_clock_steps), ADD(n_late_hosts), ADD(n_early_hosts);
        ADD(n_shared_hosts), ADD(n_partial_hosts), ADD(n_cut_hosts);
        for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
            ADD(corrections[kind]);
#undef ADD
        all->elapsed = one->elapsed > all->elapsed ? one->elapsed : all->elapsed;
        all->memory_held =
            one->memory_held > all->memory_held ? one->memory_held : all->memory_held;
        seconds += run->elapsed;
        covered += run->elapsed * one->coverage;
    }
    all->coverage = covered / seconds;
}

/* ---- Tasks that stand out ---- */

/* Such a task has twice the median, or half, and is further from it than `least`. */
static const struct {
    const char *measure;
    bool is_high;
    double least;
} outlying[] = {{"elapsed", true, 60}, {"memory_peak", true, 32 << 20}, {"cpu_usage", false, 0.2}};

static int highest_first(const void *left, const void *right)
{
    const struct js_task *a = left, *b = right;
    return a->value != b->value ? ORDER(b->value, a->value) : strverscmp(a->job, b->job);
}

static int lowest_first(const void *left, const void *right)
{
    const struct js_task *a = left, *b = right;
    return a->value != b->value ? ORDER(a->value, b->value) : strverscmp(a->job, b->job);
}

static bool add_outliers(struct array_figures *array, const struct task_set *set, int measure,
                         const struct js_spread *spread)
{
    size_t kind = 0, first = array->tasks.count;
    while (kind < COUNT_OF(outlying) && !text_equal(outlying[kind].measure, spread->measure))
        kind++;
    if (kind == COUNT_OF(outlying) || spread->n_tasks < 3)
        return true;
    bool is_high = outlying[kind].is_high;
    for (size_t i = 0; i < set->started.count; i++) {
        const struct task *task = &set->started.items[i];
        double value = value_of(task, measure);
        bool is_far = is_high ? value > 2 * spread->median
                              : value < spread->median / 2 && task->outcome == TASK_COMPLETED;
        if (is_far && fabs(value - spread->median) > outlying[kind].least &&
            !ARRAY_PUSH(array->tasks, (struct js_task){task->job, task->facts[ACCOUNTING_STATE],
                                                       spread->measure, value}))
            return false;
    }
    if (array->tasks.count > first)
        array_sort(array->tasks.items + first, array->tasks.count - first, sizeof(struct js_task),
                   is_high ? highest_first : lowest_first);
    if (array->tasks.count > first + MOST_OUTLIERS)
        array->tasks.count = first + MOST_OUTLIERS;
    return true;
}

static bool add_failed(struct array_figures *array, const struct task_set *set)
{
    for (size_t i = 0; i < set->started.count && array->tasks.count < MOST_FAILED; i++) {
        const struct task *task = &set->started.items[i];
        if (task->outcome == TASK_FAILED &&
            !ARRAY_PUSH(array->tasks,
                        (struct js_task){task->job, task->facts[ACCOUNTING_STATE], NULL, NAN}))
            return false;
    }
    return true;
}

static bool add_spreads(struct js_summary *summary, const struct task_set *set)
{
    const struct definitions *definitions = summary->run->archive->definitions;
    double *values = arena_alloc(&summary->memory, set->started.count + 1, sizeof *values);
    for (int measure = ELAPSED; values && measure < (int)definitions->metrics.count; measure++) {
        const struct js_metric_definition *definition =
            measure == ELAPSED ? &(struct js_metric_definition){.name = "elapsed", .unit = "s"}
                               : &definitions->metrics.items[measure].public;
        size_t count = 0;
        for (size_t i = 0; i < set->started.count; i++)
            if (!isnan(values[count] = value_of(&set->started.items[i], measure)))
                count++;
        if (!count)
            continue;
        struct js_spread spread =
            sort_into_spread(definition->name, definition->unit, values, count);
        if (!ARRAY_PUSH(summary->array.spreads, spread) ||
            !add_outliers(&summary->array, set, measure, &spread))
            return false;
    }
    return values;
}

int array_summarize(struct js_run *run, const struct task_set *set, struct js_summary **summary,
                    struct js_error *error)
{
    const struct definitions *definitions = run->archive->definitions;
    struct js_summary *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->run = run_ref(run);
    made->memory_needed = NAN;
    made->array.counts = set->counts;
    made->metrics = arena_alloc(&made->memory, definitions->metrics.count, sizeof *made->metrics);
    for (size_t i = 0; made->metrics && i < definitions->metrics.count; i++)
        made->metrics[i] = join_metric(&definitions->metrics.items[i], (int)i, set);
    add_quality(&made->quality, set);
    if (made->metrics && add_failed(&made->array, set) && add_spreads(made, set) &&
        array_findings_make(made, set)) {
        *summary = made;
        return 0;
    }
    js_summary_free(made);
    return error_no_memory(error);
}

const struct js_task_counts *js_summary_task_counts(const struct js_summary *summary)
{
    return &summary->array.counts;
}

const struct js_spread *js_summary_spread(const struct js_summary *summary, size_t index)
{
    return index < summary->array.spreads.count ? &summary->array.spreads.items[index] : NULL;
}

const struct js_task *js_summary_task(const struct js_summary *summary, size_t index)
{
    return index < summary->array.tasks.count ? &summary->array.tasks.items[index] : NULL;
}
