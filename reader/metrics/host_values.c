/* One host's metrics and CPU usage over time. */
#include <stdlib.h>

#include "reader/core/archive.h"
#include "reader/metrics/evaluate.h"
#include "reader/series/host.h"
#include "record/catalog.h"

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

static int add_tables(struct js_host *host, struct host_totals *totals, struct grid grid,
                      struct js_error *error)
{
    totals_start_window(totals, grid.times, grid.n_intervals + 1, (struct margins){0},
                        &host->timeline->samples.items[0]->chunk->topology);
    for (size_t i = 0; i < host->types.list.count; i++) {
        struct type_totals *type = totals_type(totals, host->types.list.items[i]);
        const struct js_table *table = NULL;
        int result = type && totals_use_type(type) ? host_table(host, i, &table, error) : 0;
        if (result < 0)
            return result;
        if (!type || (table && totals_add_table(totals, type, table, grid) < 0))
            return error_no_memory(error);
    }
    return 0;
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
    if (host->served)
        return host->run->archive->service->host_metric(host, metric, values, error);
    bool *signals = calloc(definitions->signals.count, sizeof *signals);
    if (!signals)
        return error_no_memory(error);
    find_signals(wanted->formula, signals);
    find_signals(wanted->ceiling, signals);
    for (size_t i = 0; i < definitions->signals.count; i++)
        signals[i] |= catalog_matches("cpu_time memory_limit memory_fitted",
                                      definitions->signals.items[i].name);
    struct summary_plan plan = {definitions, .signals = signals};
    struct host_totals totals = {&plan, .interval = host->timeline->span->interval};
    struct grid grid = {host->alignment.times, host->alignment.n_times - 1};
    struct host_figures figures = {0};
    int result = add_tables(host, &totals, grid, error);
    if (!result && (!figures_read(&figures, &totals, host->run, host->timeline, grid) ||
                    !write_host_values(wanted, &figures, grid.n_intervals, values)))
        result = error_no_memory(error);
    free(figures.readings);
    totals_free(&totals);
    free(signals);
    return result;
}

static int core_usage_by(const struct recipe *recipe, struct js_host *host, size_t index,
                         const char **name, double *values, struct js_error *error)
{
    for (size_t i = 0; i < host->types.list.count; i++) {
        const char *type = host->types.list.items[i];
        const struct js_table *table = NULL;
        int result = catalog_matches(recipe->types, type) ? host_table(host, i, &table, error) : 0;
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
    if (host->served)
        return host->run->archive->service->core_usage(host, index, name, values, error);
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
