#include "reader/metrics/history.h"

#include <math.h>
#include <stdlib.h>

#include "reader/core/archive.h"
#include "reader/input/pool.h"
#include "record/catalog.h"

static size_t count_intervals(const struct js_history *history)
{
    return history->n_times ? history->n_times - 1 : 0;
}

/* Keeps every so many of the times, and the last. */
static bool set_times(struct js_history *history, const int64_t *times, size_t n_times)
{
    const struct definitions *definitions = history->run->archive->definitions;
    size_t step = n_times > 1 ? (n_times - 2) / history->most_intervals + 1 : 1;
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
        if (!metric->public.over_time)
            continue;
        own->tallies = arena_alloc(&history->tally_memory, history->n_times * metric->n_tallies + 1,
                                   sizeof *own->tallies);
        own->n_hosts = arena_alloc(&history->memory, history->n_times + 1, sizeof *own->n_hosts);
        if (!own->tallies || !own->n_hosts)
            return false;
    }
    return true;
}

/* For a run whose linear times would be far too many to list. */
static bool set_even_times(struct js_history *history)
{
    const struct js_run_info *run = &history->run->info;
    size_t count = history->most_intervals;
    int64_t *times = arena_alloc(&history->tally_memory, count + 1, sizeof *times);
    if (!times)
        return false;
    for (size_t i = 0; i < count; i++)
        times[i] = run->start + (run->end - run->start) / (int64_t)count * (int64_t)i;
    times[count] = run->end;
    return set_times(history, times, count + 1);
}

static int choose_times(struct js_history *history, struct js_error *error)
{
    const struct js_run_info *run = &history->run->info;
    const int64_t *times = NULL;
    size_t n_times = 0;
    if (run->n_hosts == 1) /* it keeps its own, which are not known before it is read */
        return 0;
    if (run->n_hosts && run->interval &&
        (uint64_t)((run->end - run->start) / run->interval / 64) > history->most_intervals)
        return set_even_times(history) ? 0 : error_no_memory(error);
    int result =
        run->n_hosts ? js_run_times(history->run, JS_ALIGN_LINEAR, &times, &n_times, error) : 0;
    return result < 0 || set_times(history, times, n_times) ? result : error_no_memory(error);
}

int history_new(struct js_run *run, size_t most_intervals, struct js_history **history,
                struct js_error *error)
{
    if (run_require_samples(run, error) < 0)
        return -ENODATA;
    struct js_history *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    *made = (struct js_history){.run = run_ref(run), .most_intervals = most_intervals};
    int result = choose_times(made, error);
    if (result < 0)
        js_history_free(made);
    else
        *history = made;
    return result;
}

int history_start_host(struct js_history *history, struct js_host *host,
                       const struct job_facts *facts, struct host_reader *reader,
                       struct js_error *error)
{
    bool good = history->run->info.n_hosts > 1 ||
                set_times(history, host->alignment.times, host->alignment.n_times);
    return good && host_reader_start(reader, host, facts,
                                     (struct grid){history->times, count_intervals(history)})
               ? 0
               : error_no_memory(error);
}

bool history_weigh_host(const struct js_history *history, const struct host_figures *host,
                        struct host_share *share)
{
    const struct definitions *definitions = history->run->archive->definitions;
    size_t n_intervals = count_intervals(history);
    share->values = arena_alloc(&share->memory, definitions->metrics.count, sizeof *share->values);
    for (size_t i = 0; share->values && i < definitions->metrics.count; i++) {
        const struct metric *metric = &definitions->metrics.items[i];
        if (!history->metrics[i].tallies || !host_has_metric(metric, host))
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

struct history_task {
    struct js_history *history;
    struct job_facts facts;
};

struct read_host {
    struct js_host *host;
    struct host_reader reader;
    struct host_share share;
};

static int read_host(void *context, size_t index, struct loader *loader, void **product,
                     struct js_error *error)
{
    const struct history_task *task = context;
    struct read_host *made = *product = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    int result =
        host_read(task->history->run, index, JS_ALIGN_NONE, WANT_ALL, loader, &made->host, error);
    if (!result)
        result = history_start_host(task->history, made->host, &task->facts, &made->reader, error);
    if (!result)
        result = host_reader_run(&made->reader, true, error);
    if (!result && !history_weigh_host(task->history, &made->reader.figures, &made->share))
        result = error_no_memory(error);
    return result;
}

static int add_host(void *context, size_t index, void *product, struct js_error *error)
{
    (void)index;
    (void)error;
    history_add_host(((struct history_task *)context)->history,
                     &((struct read_host *)product)->share);
    return 0;
}

static void discard_host(void *product)
{
    struct read_host *read = product;
    host_reader_free(&read->reader);
    arena_free(&read->share.memory);
    js_host_free(read->host);
    free(read);
}

int js_run_history(struct js_run *run, struct js_history **history, struct js_error *error)
{
    struct history_task task = {.facts = job_facts_read(run)};
    struct pool_job job = {run->info.n_hosts, &task, read_host, add_host, discard_host};
    int result = history_new(run, SIZE_MAX, &task.history, error);
    if (!result)
        result = pool_run(&job, run->archive->n_threads, error);
    if (!result && !history_finish(task.history))
        result = error_no_memory(error);
    if (result < 0)
        js_history_free(task.history);
    else
        *history = task.history;
    return result;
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

static bool write_host_values(const struct metric *metric, const struct host_figures *host,
                              size_t n_intervals, double *values)
{
    size_t n_tallies = metric->n_tallies;
    struct arena memory = {0};
    double *parts = arena_alloc(&memory, n_intervals * n_tallies, sizeof *parts);
    struct tally *tallies = arena_alloc(&memory, n_intervals * n_tallies, sizeof *tallies);
    uint32_t *counts = arena_alloc(&memory, n_intervals, sizeof *counts);
    bool good = parts && tallies && counts;
    if (good) {
        evaluate_over_time(metric, host, n_intervals, parts);
        tally_over_time(metric, parts, n_intervals, tallies, counts);
        for (size_t at = 0; at < n_intervals; at++)
            values[at] = tallied_value(metric, tallies + at * n_tallies, counts[at]);
    }
    arena_free(&memory);
    return good;
}

int js_host_metric(struct js_host *host, size_t metric, double *values, struct js_error *error)
{
    const struct definitions *definitions = host->run->archive->definitions;
    if (metric >= definitions->metrics.count)
        return error_set(error, EINVAL, "there is no metric number %zu", metric);
    const struct metric *wanted = &definitions->metrics.items[metric];
    if (!wanted->public.over_time)
        return error_set(error, EINVAL, "%s has a value only for the whole run",
                         wanted->public.name);
    struct job_facts facts = job_facts_read(host->run);
    struct grid grid = {host->alignment.times, host->alignment.n_times - 1};
    struct host_reader reader;
    int result = host_reader_start(&reader, host, &facts, grid) ? 0 : error_no_memory(error);
    reader.only = wanted;
    if (!result)
        result = host_reader_run(&reader, false, error);
    if (!result && !write_host_values(wanted, &reader.figures, grid.n_intervals, values))
        result = error_no_memory(error);
    host_reader_free(&reader);
    return result;
}

static int core_usage_by(const struct recipe *recipe, struct js_host *host, size_t index,
                         const char **name, double *values, struct js_error *error)
{
    const char *type;
    for (size_t i = 0; (type = js_host_type(host, i)); i++) {
        const struct js_table *table = NULL;
        int result =
            catalog_matches(recipe->types, type) ? js_host_table(host, type, &table, error) : 0;
        if (result < 0)
            return result;
        if (!table || !(*name = js_table_device(table, index)))
            continue;
        if ((result = recipe_device_rates(recipe, table, index, values)))
            return result < 0 ? error_no_memory(error) : 1;
    }
    return 0;
}

int js_host_core_usage(struct js_host *host, size_t index, const char **name, double *values,
                       struct js_error *error)
{
    const struct definitions *definitions = host->run->archive->definitions;
    const struct signal *signal =
        &definitions->signals.items[signal_index(definitions, "core_time")];
    int result = 0;
    for (size_t i = 0; !result && i < signal->recipes.count; i++)
        result = core_usage_by(&signal->recipes.items[i], host, index, name, values, error);
    for (size_t at = 0; result > 0 && at + 1 < host->alignment.n_times; at++)
        values[at] = values[at] > 1 ? 1 : values[at];
    return result;
}
