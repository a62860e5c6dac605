#include "reader/metrics/history.h"

#include <math.h>
#include <stdlib.h>

#include "reader/core/archive.h"
#include "reader/series/times.h"

enum {
    MOST_LONG_INTERVALS = 48, /* of a running job */
    INTERVALS_OF_A_LENGTH = 4
};

static size_t count_intervals(const struct js_history *history)
{
    return history->n_times ? history->n_times - 1 : 0;
}

struct grid history_grid(const struct js_history *history)
{
    return (struct grid){history->times, count_intervals(history)};
}

struct grid running_grid(const struct js_run_info *run, int64_t *times)
{
    int64_t unit = run->interval > 0 ? run->interval : USUAL_INTERVAL;
    int64_t first = run->start / unit, last = run->end / unit, longest = 1;
    while ((last - first) / longest > MOST_LONG_INTERVALS)
        longest *= 2;
    int64_t *next = times + MOST_RUNNING_TIMES;
    if (run->end > run->start)
        *--next = run->end;
    for (int64_t multiple = last, length = 1; multiple > first && next > times + 1;) {
        while (length < longest && 2 * length <= (last - multiple) / INTERVALS_OF_A_LENGTH + 1)
            length *= 2;
        if (multiple % length == 0 && multiple * unit < run->end)
            *--next = multiple * unit;
        multiple -= multiple % length ? multiple % length : 1;
    }
    *--next = run->start;
    return (struct grid){next, (size_t)(times + MOST_RUNNING_TIMES - next) - 1};
}

static bool is_kept(const struct summary_plan *plan, size_t metric)
{
    return plan->definitions->metrics.items[metric].public.over_time &&
           (!plan->metrics_over_time || plan->metrics_over_time[metric]);
}

/* Keeps every so many of the times, and the last. */
static bool set_times(struct js_history *history, const struct summary_plan *plan,
                      const int64_t *times, size_t n_times, size_t most_intervals)
{
    const struct definitions *definitions = plan->definitions;
    size_t step = n_times > 1 ? (n_times - 2) / most_intervals + 1 : 1;
    history->times = arena_alloc(&history->memory, n_times / step + 2, sizeof *times);
    history->metrics =
        arena_alloc(&history->memory, definitions->metrics.count, sizeof *history->metrics);
    if (!history->times || !history->metrics)
        return false;
    for (size_t i = 0; i + 1 < n_times; i += step)
        history->times[history->n_times++] = times[i];
    if (n_times)
        history->times[history->n_times++] = times[n_times - 1];
    for (size_t i = 0; i < definitions->metrics.count; i++) {
        const struct metric *metric = &definitions->metrics.items[i];
        struct metric_history *own = &history->metrics[i];
        if (!is_kept(plan, i))
            continue;
        own->tallies = arena_alloc(&history->tally_memory, history->n_times * metric->n_tallies + 1,
                                   sizeof *own->tallies);
        own->n_hosts = arena_alloc(&history->memory, history->n_times + 1, sizeof *own->n_hosts);
        if (!own->tallies || !own->n_hosts)
            return false;
    }
    return true;
}

bool history_set_times(struct js_history *history, const struct summary_plan *plan,
                       struct grid grid)
{
    return set_times(history, plan, grid.times, grid.n_intervals + 1, SIZE_MAX);
}

/* For a run whose linear times would be far too many to list. */
static bool set_even_times(struct js_history *history, const struct summary_plan *plan)
{
    const struct js_run_info *run = &history->run->info;
    size_t count = plan->most_intervals;
    int64_t *times = arena_alloc(&history->tally_memory, count + 1, sizeof *times);
    if (!times)
        return false;
    for (size_t i = 0; i < count; i++)
        times[i] = run->start + (run->end - run->start) / (int64_t)count * (int64_t)i;
    times[count] = run->end;
    return history_set_times(history, plan, (struct grid){times, count});
}

static int choose_times(struct js_history *history, const struct summary_plan *plan,
                        struct js_error *error)
{
    const struct js_run_info *run = &history->run->info;
    int64_t *times = NULL, running[MOST_RUNNING_TIMES];
    size_t n_times = 0;
    if (run->n_hosts == 1)
        return 0;
    if (run->n_hosts && plan->is_running)
        return history_set_times(history, plan, running_grid(run, running))
                   ? 0
                   : error_no_memory(error);
    if (run->n_hosts && run->interval &&
        (uint64_t)((run->end - run->start) / run->interval / 64) > plan->most_intervals)
        return set_even_times(history, plan) ? 0 : error_no_memory(error);
    int result = run->n_hosts ? linear_times(run, &times, &n_times, error) : 0;
    if (!result && !set_times(history, plan, times, n_times, plan->most_intervals))
        result = error_no_memory(error);
    free(times);
    return result;
}

int history_new(struct js_run *run, const struct summary_plan *plan, struct js_history **history,
                struct js_error *error)
{
    struct js_history *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->run = run_ref(run);
    int result = choose_times(made, plan, error);
    if (result < 0)
        js_history_free(made);
    else
        *history = made;
    return result;
}

bool history_weigh_host(const struct summary_plan *plan, const struct host_figures *host,
                        size_t n_intervals, struct host_share *share)
{
    const struct definitions *definitions = plan->definitions;
    share->values = arena_alloc(&share->memory, definitions->metrics.count, sizeof *share->values);
    for (size_t i = 0; share->values && i < definitions->metrics.count; i++) {
        const struct metric *metric = &definitions->metrics.items[i];
        if (!is_kept(plan, i) || !host_has_metric(metric, host))
            continue;
        share->values[i] =
            arena_alloc(&share->memory, metric->n_tallies * n_intervals, sizeof **share->values);
        if (!share->values[i])
            return false;
        evaluate_over_time(metric, host, n_intervals, share->values[i]);
    }
    return share->values;
}

void history_add_host(struct js_history *history, const struct host_share *share)
{
    const struct definitions *definitions = history->run->archive->definitions;
    for (size_t i = 0; i < definitions->metrics.count; i++)
        if (share->values[i])
            tally_over_time(&definitions->metrics.items[i], share->values[i],
                            count_intervals(history), history->metrics[i].tallies,
                            history->metrics[i].n_hosts);
}

bool history_finish(struct js_history *history)
{
    const struct definitions *definitions = history->run->archive->definitions;
    for (size_t i = 0; i < definitions->metrics.count; i++) {
        const struct metric *metric = &definitions->metrics.items[i];
        struct metric_history *own = &history->metrics[i];
        if (!own->tallies)
            continue;
        if (!(own->values =
                  arena_alloc(&history->memory, history->n_times + 1, sizeof *own->values)))
            return false;
        for (size_t at = 0; at < count_intervals(history); at++)
            own->values[at] =
                tallied_value(metric, own->tallies + at * metric->n_tallies, own->n_hosts[at]);
        own->tallies = NULL;
    }
    arena_free(&history->tally_memory);
    return true;
}

void js_history_free(struct js_history *history)
{
    if (!history)
        return;
    arena_free(&history->memory);
    arena_free(&history->tally_memory);
    js_run_unref(history->run);
    free(history);
}

const int64_t *js_history_times(const struct js_history *history, size_t *n_times)
{
    *n_times = history->n_times;
    return history->times;
}

const double *js_history_values(const struct js_history *history, size_t metric)
{
    return metric < history->run->archive->definitions->metrics.count
               ? history->metrics[metric].values
               : NULL;
}
