#include "render/plot/source.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "render/job/array.h"
#include "render/job/steps.h"
#include "render/plot/parts.h"

struct plot_reader {
    struct js_run *run;
    const struct plot_request *request;
    struct plot *plot;

    const char *host; /* the one in hand */
    struct line line;
    ARRAY(double) values, sums, cells;
    struct parts *parts; /* while a long period is being read, its lines go here */
    bool out_of_memory;

    size_t n_hosts_without;
    struct js_error lack; /* why the first of them has nothing */
    enum js_bound bound;
    bool shared, summed, sums_lack_parts;
};

static int start_plot(struct plot_reader *reader, const char *subject, const char *unit,
                      struct js_error *error)
{
    const struct plot_request *request = reader->request;
    const struct js_run_info *run = js_run_get_info(reader->run);
    struct plot *plot = reader->plot;
    int result = columns_make(reader->run, request->most_columns, reader->line.is_level,
                              &plot->columns, error);
    if (result < 0)
        return result;
    bool needs_unit = !unit_takes_prefix(unit);
    plot->noun = !request->by_device ? "host" : request->metric ? "core" : "device";
    plot->is_of_host = run->subject == JS_SUBJECT_HOST;
    plot->unit = arena_strdup(&plot->memory, unit);
    plot->title = arena_printf(
        &plot->memory, "%s %s: %s%s%s%s, by %s", plot->is_of_host ? "Node" : "Job",
        plot->is_of_host ? js_run_host(reader->run, 0)->name : run->job, subject,
        needs_unit ? " (" : "", needs_unit ? unit : "", needs_unit ? ")" : "", plot->noun);
    return plot->unit && plot->title && plot_start(plot, request->most_rows) &&
                   ARRAY_RESERVE(reader->cells, plot->columns.count)
               ? 0
               : error_no_memory(error);
}

static void add_line(struct plot_reader *reader, const char *device, const double *values)
{
    struct plot *plot = reader->plot;
    double *cells = reader->cells.items;
    reader->line.values = values;
    if (reader->parts) {
        reader->out_of_memory |= !parts_add(reader->parts, device ? device : "", &reader->line);
        return;
    }
    columns_fill(&plot->columns, &reader->line, cells);
    if (isnan(columns_mean(&plot->columns, cells)))
        return;
    char name[PLOT_NAME_SIZE];
    const char *joint = !device ? "" : reader->request->metric ? " cpu " : " ";
    snprintf(name, sizeof name, "%s%s%s", reader->host, joint, device ? device : "");
    plot_add(plot, name, cells);
    for (size_t i = 0; reader->request->table && i < plot->columns.count; i++)
        table_add(reader->request->table,
                  (struct cell[]){cell_time(plot->columns.edges[i]), cell_text(reader->host),
                                  cell_text(device), cell_number(cells[i])});
}

static int take_metric(struct plot_reader *reader, struct js_host *host, struct js_error *error)
{
    const struct plot_request *request = reader->request;
    double *values = reader->values.items;
    int result = reader->plot->rows
                     ? 0
                     : start_plot(reader, request->metric->label, request->metric->unit, error);
    if (!result && !request->by_device) {
        if ((result = js_host_metric(host, request->metric_index, values, error)) >= 0)
            add_line(reader, NULL, values);
        return result < 0 ? result : 0;
    }
    const char *core;
    for (size_t i = 0;
         result >= 0 && (result = js_host_core_usage(host, i, &core, values, error)) > 0; i++)
        if (!request->device || text_equal(request->device, core))
            add_line(reader, core, values);
    return result;
}

static int read_series(struct plot_reader *reader, const struct js_table *table, size_t device,
                       size_t key, struct js_error *error)
{
    const struct js_series *series = js_table_series(table, device, key);
    js_table_release_pages(table);
    reader->bound |= series->bound;
    if (!reader->line.is_level)
        return js_table_rates(table, device, key, reader->values.items, error);
    for (size_t i = 0; i < reader->line.n_times; i++)
        reader->values.items[i] = series->states[i] == JS_ABSENT ? NAN : (double)series->values[i];
    return 0;
}

static void add_to_sums(struct plot_reader *reader, bool is_first)
{
    for (size_t i = 0; i + !reader->line.is_level < reader->line.n_times; i++) {
        double *sum = &reader->sums.items[i], value = reader->values.items[i];
        reader->sums_lack_parts |= !is_first && isnan(*sum) != isnan(value);
        if (is_first || isnan(*sum))
            *sum = value;
        else if (!isnan(value))
            *sum += value;
    }
    reader->summed |= !is_first;
}

static int start_key_plot(struct plot_reader *reader, const char *type, const struct js_key *key,
                          struct js_error *error)
{
    char subject[256], unit[64];
    snprintf(subject, sizeof subject, "%s %s", type, key->name);
    snprintf(unit, sizeof unit,
             key->kind == JS_GAUGE ? "%s"
             : *key->unit          ? "%s/s"
                                   : "per second%s",
             key->unit);
    return start_plot(reader, subject, unit, error);
}

static int take_key(struct plot_reader *reader, struct js_host *host, struct js_error *error)
{
    const struct plot_request *request = reader->request;
    const struct js_table *table;
    int result = js_host_table(host, request->type, &table, error);
    int key = result < 0 ? result : js_table_find_key(table, request->key, error);
    int only =
        key >= 0 && request->device ? js_table_find_device(table, request->device, error) : 0;
    if (key < 0 || only < 0)
        return key < 0 ? key : only;
    const struct js_table_info *info = js_table_get_info(table);
    reader->line.is_level = js_table_key(table, (size_t)key)->kind == JS_GAUGE;
    reader->shared |= info->shared;
    if (!reader->plot->rows)
        result = start_key_plot(reader, info->type, js_table_key(table, (size_t)key), error);

    size_t n_summed = 0, end = request->device ? (size_t)only + 1 : info->n_devices;
    for (size_t device = (size_t)only; result >= 0 && device < end; device++) {
        if (!js_table_series(table, device, (size_t)key)->has_values ||
            (result = read_series(reader, table, device, (size_t)key, error)) < 0)
            continue;
        if (request->by_device || request->device)
            add_line(reader, js_table_device(table, device), reader->values.items);
        else
            add_to_sums(reader, !n_summed++);
    }
    if (n_summed)
        add_line(reader, NULL, reader->sums.items);
    return result < 0 ? result : 0;
}

static int take_host(void *context, struct js_host *host, struct js_error *error)
{
    struct plot_reader *reader = context;
    const struct plot_request *request = reader->request;
    reader->host = reader->parts ? js_run_host(reader->run, 0)->name : js_host_get_info(host)->name;
    reader->line = line_of_host(host);
    if (!ARRAY_RESERVE(reader->values, reader->line.n_times) ||
        !ARRAY_RESERVE(reader->sums, reader->line.n_times))
        return error_no_memory(error);
    size_t before = reader->plot->n_lines;
    int result = (request->metric ? take_metric : take_key)(reader, host, error);
    for (size_t i = 0; js_host_problem(host, i); i++)
        messages_problem(request->messages, js_host_problem(host, i));
    if (result < 0 && result != -ENOENT)
        return result;
    if (reader->plot->n_lines > before || reader->n_hosts_without++)
        return 0;
    const char *why = request->type ? js_host_why_missing(host, request->type, request->key) : NULL;
    if (!result)
        error_format(error, ENOENT, "no values%s%s on %s", request->device ? " for " : "",
                     request->device ? request->device : "", reader->host);
    error_format(&reader->lack, ENOENT, "%s%s%s", error->message, why ? ": " : "", why ? why : "");
    return 0;
}

static int take_host_at(struct plot_reader *reader, size_t index, const char *type,
                        struct js_error *error)
{
    struct js_host *host = NULL;
    int result = js_host_read_paged(reader->run, index, JS_ALIGN_NONE, type, NULL, &host, error);
    if (!result)
        result = take_host(reader, host, error);
    js_host_free(host);
    return result;
}

static int take_parts(struct plot_reader *reader, struct js_error *error)
{
    const struct plot_request *request = reader->request;
    struct parts parts = {0};
    reader->parts = &parts;
    int result = parts_read(&parts, reader->run, INT64_MIN, INT64_MAX, request->type, take_host,
                            reader, error);
    reader->parts = NULL;
    if (!result && reader->out_of_memory)
        result = error_no_memory(error);
    for (size_t i = 0; !result && i < parts.cells.count; i++) {
        const char *device = parts.names.list.items[i];
        reader->line = parts_line(&parts, i);
        add_line(reader, *device ? device : NULL, reader->line.values);
    }
    reader->n_hosts_without = 0;
    parts_free(&parts);
    return result;
}

static int take_hosts(struct plot_reader *reader, struct js_error *error)
{
    const struct plot_request *request = reader->request;
    if (array_refuse_samples(reader->run, error) < 0 || step_refuse_samples(reader->run, error) < 0)
        return -ENODATA;
    if (!js_run_get_info(reader->run)->n_hosts)
        return error_set(error, ENODATA, "job %s has no samples, so there is nothing to draw",
                         js_run_get_info(reader->run)->job);
    int index = request->host ? js_run_find_host(reader->run, request->host, error) : 0;
    if (index < 0)
        return index;
    if (is_read_in_parts(reader->run))
        return take_parts(reader, error);
    int result = request->host ? take_host_at(reader, (size_t)index, request->type, error)
                               : js_run_each_host_paged(reader->run, JS_ALIGN_NONE, request->type,
                                                        NULL, take_host, reader, error);
    if (result < 0 || reader->plot->n_lines || request->metric)
        return result;
    /* Only a host that is read with all its types can name the nearest ones. */
    reader->n_hosts_without = 0;
    return take_host_at(reader, (size_t)index, NULL, error);
}

static bool add_notes(const struct plot_reader *reader, const char *why_bound, size_t n_nodes)
{
    static const char *const bounds[] = {[JS_LOWER_BOUND] = "lower bounds",
                                         [JS_UPPER_BOUND] = "upper bounds",
                                         [JS_ESTIMATE] = "estimates"};
    struct plot *plot = reader->plot;
    size_t n_hosts = js_run_get_info(reader->run)->n_hosts;
    bool ok = plot_finish(plot) && (!plot->is_of_host || plot_add_jobs(plot, reader->run));
    if (reader->summed)
        ok &= plot_note(plot, "A host's value is the sum of its devices%s.",
                        reader->sums_lack_parts ? "; at times some of them have no value" : "");
    if (reader->bound)
        ok &= plot_note(plot, "Some values are %s%s%s.", bounds[reader->bound],
                        why_bound ? ": " : "", why_bound ? why_bound : "");
    if (reader->request->metric && reader->request->by_device && !plot->is_of_host)
        ok &= plot_note(plot, "A core's usage includes anything else that ran on it.");
    if (reader->shared)
        ok &= plot_note(
            plot, js_run_get_info(reader->run)->subject == JS_SUBJECT_STEP
                      ? "The values are not the step's alone: they include all that ran meanwhile."
                      : "The values include other jobs' work on the same hosts.");
    if (reader->n_hosts_without)
        ok &= plot_note(plot, "Hosts left out: %zu (%s).", reader->n_hosts_without,
                        reader->lack.message);
    if (n_nodes > n_hosts && !reader->request->host)
        ok &= plot_note(plot, "Only %zu of the job's %zu nodes have data.", n_hosts, n_nodes);
    return ok;
}

/* The summary knows what the values over time do not: why a metric is unknown, or only a bound. */
static int finish_metric(struct plot_reader *reader, struct js_error *error)
{
    struct js_summary *summary;
    int result = js_run_summarize(reader->run, &summary, error);
    if (result < 0)
        return result;
    const struct js_metric *metric = js_summary_metric(summary, reader->request->metric_index);
    reader->bound = metric->bound;
    reader->shared = metric->shared;
    if (!reader->plot->n_lines)
        result = error_set(error, ENOENT, "%s is unknown: %s", metric->definition->name,
                           metric->reason ? metric->reason : reader->lack.message);
    else if (!add_notes(reader, metric->note, js_summary_quality(summary)->n_nodes))
        result = error_no_memory(error);
    js_summary_free(summary);
    return result;
}

static int finish_key(const struct plot_reader *reader, struct js_error *error)
{
    const char *nodes = js_run_fact(reader->run, "nodes");
    uint64_t n_nodes = 0;
    if (!reader->plot->n_lines)
        return error_set(error, ENOENT, "%s", reader->lack.message);
    if (nodes)
        text_to_u64(nodes, &n_nodes);
    return add_notes(reader, NULL, n_nodes) ? 0 : error_no_memory(error);
}

int plot_read(struct js_run *run, const struct plot_request *request, struct plot *plot,
              struct js_error *error)
{
    struct plot_reader reader = {.run = run, .request = request, .plot = plot};
    int result = take_hosts(&reader, error);
    if (!result)
        result = request->metric ? finish_metric(&reader, error) : finish_key(&reader, error);
    free(reader.values.items);
    free(reader.sums.items);
    free(reader.cells.items);
    return result;
}
