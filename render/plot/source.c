#include "render/plot/source.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"

struct reading {
    struct js_run *run;
    const struct plot_request *request;
    struct plot *plot;

    const char *host; /* the one in hand */
    struct line line;
    ARRAY(double) values, sums, cells;

    size_t n_hosts_without;
    struct js_error lack; /* why the first of them has nothing */
    enum js_bound bound;
    bool shared, summed, sums_lack_parts;
};

static int start_plot(struct reading *reading, const char *subject, const char *unit,
                      struct js_error *error)
{
    const struct plot_request *request = reading->request;
    const struct js_run_info *run = js_run_get_info(reading->run);
    struct plot *plot = reading->plot;
    int result = columns_make(reading->run, request->most_columns, reading->line.is_level,
                              &plot->columns, error);
    if (result < 0)
        return result;
    bool needs_unit = !unit_takes_prefix(unit);
    plot->noun = !request->by_device ? "host" : request->metric ? "core" : "device";
    plot->unit = arena_strdup(&plot->memory, unit);
    plot->title = arena_printf(&plot->memory, "Job %s: %s%s%s%s, by %s", run->job, subject,
                               needs_unit ? " (" : "", needs_unit ? unit : "",
                               needs_unit ? ")" : "", plot->noun);
    return plot->unit && plot->title && plot_start(plot, request->most_rows) &&
                   ARRAY_RESERVE(reading->cells, plot->columns.count)
               ? 0
               : error_no_memory(error);
}

static void add_line(struct reading *reading, const char *device, const double *values)
{
    struct plot *plot = reading->plot;
    double *cells = reading->cells.items;
    reading->line.values = values;
    columns_fill(&plot->columns, &reading->line, cells);
    if (isnan(columns_mean(&plot->columns, cells)))
        return;
    char name[PLOT_NAME_SIZE];
    const char *joint = !device ? "" : reading->request->metric ? " cpu " : " ";
    snprintf(name, sizeof name, "%s%s%s", reading->host, joint, device ? device : "");
    plot_add(plot, name, cells);
    for (size_t i = 0; reading->request->table && i < plot->columns.count; i++)
        table_add(reading->request->table,
                  (struct cell[]){cell_time(plot->columns.edges[i]), cell_text(reading->host),
                                  cell_text(device), cell_number(cells[i])});
}

static int take_metric(struct reading *reading, struct js_host *host, struct js_error *error)
{
    const struct plot_request *request = reading->request;
    double *values = reading->values.items;
    int result = reading->plot->rows
                     ? 0
                     : start_plot(reading, request->metric->label, request->metric->unit, error);
    if (!result && !request->by_device) {
        if ((result = js_host_metric(host, request->metric_index, values, error)) >= 0)
            add_line(reading, NULL, values);
        return result < 0 ? result : 0;
    }
    const char *core;
    for (size_t i = 0;
         result >= 0 && (result = js_host_core_usage(host, i, &core, values, error)) > 0; i++)
        if (!request->device || text_equal(request->device, core))
            add_line(reading, core, values);
    return result;
}

static int read_series(struct reading *reading, const struct js_table *table, size_t device,
                       size_t key, struct js_error *error)
{
    const struct js_series *series = js_table_series(table, device, key);
    js_table_release_pages(table);
    reading->bound |= series->bound;
    if (!reading->line.is_level)
        return js_table_rates(table, device, key, reading->values.items, error);
    for (size_t i = 0; i < reading->line.n_times; i++)
        reading->values.items[i] = series->states[i] == JS_ABSENT ? NAN : (double)series->values[i];
    return 0;
}

static void add_to_sums(struct reading *reading, bool is_first)
{
    for (size_t i = 0; i + !reading->line.is_level < reading->line.n_times; i++) {
        double *sum = &reading->sums.items[i], value = reading->values.items[i];
        reading->sums_lack_parts |= !is_first && isnan(*sum) != isnan(value);
        if (is_first || isnan(*sum))
            *sum = value;
        else if (!isnan(value))
            *sum += value;
    }
    reading->summed |= !is_first;
}

static int start_key_plot(struct reading *reading, const char *type, const struct js_key *key,
                          struct js_error *error)
{
    char subject[256], unit[64];
    snprintf(subject, sizeof subject, "%s %s", type, key->name);
    snprintf(unit, sizeof unit,
             key->kind == JS_GAUGE ? "%s"
             : *key->unit          ? "%s/s"
                                   : "per second%s",
             key->unit);
    return start_plot(reading, subject, unit, error);
}

static int take_key(struct reading *reading, struct js_host *host, struct js_error *error)
{
    const struct plot_request *request = reading->request;
    const struct js_table *table;
    int result = js_host_table(host, request->type, &table, error);
    int key = result < 0 ? result : js_table_find_key(table, request->key, error);
    int only =
        key >= 0 && request->device ? js_table_find_device(table, request->device, error) : 0;
    if (key < 0 || only < 0)
        return key < 0 ? key : only;
    const struct js_table_info *info = js_table_get_info(table);
    reading->line.is_level = js_table_key(table, (size_t)key)->kind == JS_GAUGE;
    reading->shared |= info->shared;
    if (!reading->plot->rows)
        result = start_key_plot(reading, info->type, js_table_key(table, (size_t)key), error);

    size_t n_summed = 0, end = request->device ? (size_t)only + 1 : info->n_devices;
    for (size_t device = (size_t)only; result >= 0 && device < end; device++) {
        if (!js_table_series(table, device, (size_t)key)->has_values ||
            (result = read_series(reading, table, device, (size_t)key, error)) < 0)
            continue;
        if (request->by_device || request->device)
            add_line(reading, js_table_device(table, device), reading->values.items);
        else
            add_to_sums(reading, !n_summed++);
    }
    if (n_summed)
        add_line(reading, NULL, reading->sums.items);
    return result < 0 ? result : 0;
}

static int take_host(void *context, struct js_host *host, struct js_error *error)
{
    struct reading *reading = context;
    const struct plot_request *request = reading->request;
    reading->host = js_host_get_info(host)->name;
    reading->line = line_of_host(host);
    if (!ARRAY_RESERVE(reading->values, reading->line.n_times) ||
        !ARRAY_RESERVE(reading->sums, reading->line.n_times))
        return error_no_memory(error);
    size_t before = reading->plot->n_lines;
    int result = (request->metric ? take_metric : take_key)(reading, host, error);
    for (size_t i = 0; js_host_problem(host, i); i++)
        cli_warn_problem(js_host_problem(host, i));
    if (result < 0 && result != -ENOENT)
        return result;
    if (reading->plot->n_lines > before || reading->n_hosts_without++)
        return 0;
    const char *why = request->type ? js_host_why_missing(host, request->type, request->key) : NULL;
    if (!result)
        error_format(error, ENOENT, "no values%s%s on %s", request->device ? " for " : "",
                     request->device ? request->device : "", reading->host);
    error_format(&reading->lack, ENOENT, "%s%s%s", error->message, why ? ": " : "", why ? why : "");
    return 0;
}

static int take_host_at(struct reading *reading, size_t index, const char *type,
                        struct js_error *error)
{
    struct js_host *host = NULL;
    int result = js_host_read_paged(reading->run, index, JS_ALIGN_NONE, type, NULL, &host, error);
    if (!result)
        result = take_host(reading, host, error);
    js_host_free(host);
    return result;
}

static int take_hosts(struct reading *reading, struct js_error *error)
{
    const struct plot_request *request = reading->request;
    if (!js_run_get_info(reading->run)->n_hosts)
        return error_set(error, ENODATA, "job %s has no samples, so there is nothing to draw",
                         js_run_get_info(reading->run)->job);
    int index = request->host ? js_run_find_host(reading->run, request->host, error) : 0;
    if (index < 0)
        return index;
    int result = request->host ? take_host_at(reading, (size_t)index, request->type, error)
                               : js_run_each_host_paged(reading->run, JS_ALIGN_NONE, request->type,
                                                        NULL, take_host, reading, error);
    if (result < 0 || reading->plot->n_lines || request->metric)
        return result;
    /* Only a host that is read with all its types can name the nearest ones. */
    reading->n_hosts_without = 0;
    return take_host_at(reading, (size_t)index, NULL, error);
}

static bool add_notes(const struct reading *reading, const char *why_bound, size_t n_nodes)
{
    static const char *const bounds[] = {[JS_LOWER_BOUND] = "lower bounds",
                                         [JS_UPPER_BOUND] = "upper bounds",
                                         [JS_ESTIMATE] = "estimates"};
    struct plot *plot = reading->plot;
    size_t n_hosts = js_run_get_info(reading->run)->n_hosts;
    bool ok = plot_finish(plot);
    if (reading->summed)
        ok &= plot_note(plot, "A host's value is the sum of its devices%s.",
                        reading->sums_lack_parts ? "; at times some of them have no value" : "");
    if (reading->bound)
        ok &= plot_note(plot, "Some values are %s%s%s.", bounds[reading->bound],
                        why_bound ? ": " : "", why_bound ? why_bound : "");
    if (reading->request->metric && reading->request->by_device)
        ok &= plot_note(plot, "A core's usage includes anything else that ran on it.");
    if (reading->shared)
        ok &= plot_note(plot, "The values include other jobs' work on the same hosts.");
    if (reading->n_hosts_without)
        ok &= plot_note(plot, "Hosts left out: %zu (%s).", reading->n_hosts_without,
                        reading->lack.message);
    if (n_nodes > n_hosts && !reading->request->host)
        ok &= plot_note(plot, "Only %zu of the job's %zu nodes have data.", n_hosts, n_nodes);
    return ok;
}

/* The summary knows what the values over time do not: why a metric is unknown, or only a bound. */
static int finish_metric(struct reading *reading, struct js_error *error)
{
    struct js_summary *summary;
    int result = js_run_summarize(reading->run, &summary, error);
    if (result < 0)
        return result;
    const struct js_metric *metric = js_summary_metric(summary, reading->request->metric_index);
    reading->bound = metric->bound;
    reading->shared = metric->shared;
    if (!reading->plot->n_lines)
        result = error_set(error, ENOENT, "%s is unknown: %s", metric->definition->name,
                           metric->reason ? metric->reason : reading->lack.message);
    else if (!add_notes(reading, metric->note, js_summary_quality(summary)->n_nodes))
        result = error_no_memory(error);
    js_summary_free(summary);
    return result;
}

static int finish_key(const struct reading *reading, struct js_error *error)
{
    const char *nodes = js_run_fact(reading->run, "nodes");
    uint64_t n_nodes = 0;
    if (!reading->plot->n_lines)
        return error_set(error, ENOENT, "%s", reading->lack.message);
    if (nodes)
        text_to_u64(nodes, &n_nodes);
    return add_notes(reading, NULL, n_nodes) ? 0 : error_no_memory(error);
}

int plot_read(struct js_run *run, const struct plot_request *request, struct plot *plot,
              struct js_error *error)
{
    struct reading reading = {.run = run, .request = request, .plot = plot};
    int result = take_hosts(&reading, error);
    if (!result)
        result = request->metric ? finish_metric(&reading, error) : finish_key(&reading, error);
    free(reading.values.items);
    free(reading.sums.items);
    free(reading.cells.items);
    return result;
}
