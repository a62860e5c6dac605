/*
 * The values over time in a job's page. Each host is written as it is read, and then forgotten.
 *
 * The page's size is held down by giving each kind of row a budget of cells, and making its
 * columns wider to fit. The lowest, mean and highest of the hosts always keep the finest columns.
 */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "render/page/page.h"
#include "render/plot/band.h"
#include "render/plot/columns.h"

enum {
    MOST_COLUMNS = 1500,
    FEWEST_COLUMNS = 16,
    HOST_CELLS = 1100000, /* a cell takes two bytes */
    CORE_CELLS = 300000,
    MOST_CORES = 2048,
    FEWEST_CORE_HOSTS = 3,
    MOST_GAPS = 2000,
    UNKNOWN_CODE = 4095
};

struct chart {
    size_t metric;
    const char *name;
    struct band band;
};

struct ranked_host {
    size_t index;
    double usage;
};

struct timeline_writer {
    struct json *json;
    int64_t origin, from, to; /* the run's first time, and the period to write */
    size_t n_intervals;       /* between the samples of that period */
    struct columns fine, of_hosts, of_cores;
    ARRAY(struct chart) charts;
    bool *shows_cores; /* for each host */
    size_t next_host, n_gaps;
    ARRAY(double) values;
    double *cells;
    char *packed;
    struct arena memory;
};

/* "LOW HIGH CODES": each cell is two base-64 digits, from 0 for LOW to 4094 for HIGH. */
static void write_cells(const struct timeline_writer *writer, const char *key, const double *cells,
                        size_t count)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    double low = NAN, high = NAN;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, cells[i]);
        high = fmax(high, cells[i]);
    }
    if (isnan(low)) {
        json_text(writer->json, key, NULL);
        return;
    }
    char *next = writer->packed + sprintf(writer->packed, "%.5g %.5g ", low, high);
    for (size_t i = 0; i < count; i++) {
        long code = isnan(cells[i]) ? UNKNOWN_CODE
                    : high > low    ? lround((cells[i] - low) / (high - low) * (UNKNOWN_CODE - 1))
                                    : 0;
        *next++ = digits[code >> 6 & 63];
        *next++ = digits[code & 63];
    }
    *next = '\0';
    json_text(writer->json, key, writer->packed);
}

static void write_line(const struct timeline_writer *writer, const struct columns *columns,
                       const struct line *line)
{
    columns_fill(columns, line, writer->cells);
    write_cells(writer, NULL, writer->cells, columns->count);
}

static void write_gaps(struct timeline_writer *writer, const struct line *line)
{
    json_open(writer->json, "gaps", '[');
    for (size_t i = 0; i + 1 < line->n_times && writer->n_gaps < MOST_GAPS; i++) {
        if (!line_has_gap(line, i) || line->times[i + 1] < writer->from ||
            line->times[i] > writer->to)
            continue;
        writer->n_gaps++;
        json_open(writer->json, NULL, '[');
        json_time(writer->json, NULL, line->times[i] - writer->origin);
        json_time(writer->json, NULL, line->times[i + 1] - writer->origin);
        json_close(writer->json, ']');
    }
    json_close(writer->json, ']');
}

static int write_metrics(struct timeline_writer *writer, struct js_host *host,
                         const struct line *line, struct js_error *error)
{
    json_open(writer->json, "metrics", '[');
    for (size_t i = 0; i < writer->charts.count; i++) {
        struct chart *chart = &writer->charts.items[i];
        int result = js_host_metric(host, chart->metric, writer->values.items, error);
        if (result < 0)
            return result;
        write_line(writer, &writer->of_hosts, line);
        columns_fill(&writer->fine, line, writer->cells);
        band_add(&chart->band, writer->cells);
    }
    json_close(writer->json, ']');
    return 0;
}

static int write_cores(struct timeline_writer *writer, struct js_host *host,
                       const struct line *line, struct js_error *error)
{
    const char *name;
    int result;
    json_open(writer->json, "cores", '[');
    for (size_t i = 0;
         (result = js_host_core_usage(host, i, &name, writer->values.items, error)) > 0; i++) {
        json_open(writer->json, NULL, '[');
        json_text(writer->json, NULL, name);
        write_line(writer, &writer->of_cores, line);
        json_close(writer->json, ']');
    }
    json_close(writer->json, ']');
    return result;
}

static int write_host(void *context, struct js_host *host, struct js_error *error)
{
    struct timeline_writer *writer = context;
    struct line line = line_of_host(host);
    if (!ARRAY_RESERVE(writer->values, line.n_times))
        return error_no_memory(error);
    line.values = writer->values.items;
    json_open(writer->json, NULL, '{');
    write_gaps(writer, &line);
    int result = write_metrics(writer, host, &line, error);
    if (writer->shows_cores[writer->next_host++] && !result)
        result = write_cores(writer, host, &line, error);
    json_close(writer->json, '}');
    return result;
}

static int by_usage(const void *left, const void *right)
{
    const struct ranked_host *a = left, *b = right;
    return a->usage != b->usage ? ORDER(a->usage, b->usage) : ORDER(a->index, b->index);
}

/* The idlest host, the busiest, and others at even steps in between. */
static bool choose_core_hosts(struct timeline_writer *writer, const struct js_summary *summary,
                              size_t n_hosts, size_t wanted)
{
    struct ranked_host *ranks = arena_alloc(&writer->memory, n_hosts, sizeof *ranks);
    writer->shows_cores = arena_alloc(&writer->memory, n_hosts, sizeof *writer->shows_cores);
    if (!ranks || !writer->shows_cores)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < writer->charts.count; i++) {
        const struct chart *chart = &writer->charts.items[i];
        for (size_t host = 0; text_equal(chart->name, "cpu_usage") && host < n_hosts; host++) {
            ranks[count] =
                (struct ranked_host){host, js_summary_host_value(summary, chart->metric, host)};
            count += !isnan(ranks[count].usage);
        }
    }
    array_sort(ranks, count, sizeof *ranks, by_usage);
    wanted = wanted < count ? wanted : count;
    for (size_t i = 0; i < wanted; i++)
        writer->shows_cores[ranks[i ? i * (count - 1) / (wanted - 1) : 0].index] = true;
    return true;
}

/* Traffic that is 0 throughout needs no chart, but a GPU at 0% does. */
static bool choose_charts(struct timeline_writer *writer, const struct js_summary *summary)
{
    const struct js_metric *metric;
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++) {
        const struct js_metric_definition *definition = metric->definition;
        if (!definition->over_time || metric->reason ||
            (metric->value == 0 && !text_equal(definition->unit, "ratio")))
            continue;
        struct chart chart = {.metric = i, .name = definition->name};
        if (!band_start(&chart.band, writer->fine.count, &writer->memory) ||
            !ARRAY_PUSH(writer->charts, chart))
            return false;
    }
    return true;
}

static int fit_columns(const struct timeline_writer *writer, struct js_run *run, size_t n_cells,
                       size_t n_rows, struct columns *columns, struct js_error *error)
{
    size_t most = n_cells / (n_rows ? n_rows : 1);
    most = most < FEWEST_COLUMNS ? FEWEST_COLUMNS : most > MOST_COLUMNS ? MOST_COLUMNS : most;
    return columns_make_between(run, most, writer->from, writer->to, columns, error);
}

static int plan(struct timeline_writer *writer, struct js_run *run,
                const struct js_summary *summary, struct js_error *error)
{
    size_t n_hosts = js_run_get_info(run)->n_hosts, n_cores = js_summary_quality(summary)->n_cores;
    size_t cores_per_host = n_cores > n_hosts ? n_cores / n_hosts : 1;
    size_t n_core_hosts = MOST_CORES / cores_per_host;
    n_core_hosts = n_core_hosts < FEWEST_CORE_HOSTS ? FEWEST_CORE_HOSTS : n_core_hosts;
    n_core_hosts = n_core_hosts > n_hosts ? n_hosts : n_core_hosts;
    if (!choose_charts(writer, summary) ||
        !choose_core_hosts(writer, summary, n_hosts, n_core_hosts))
        return error_no_memory(error);
    int result = fit_columns(writer, run, HOST_CELLS, n_hosts * writer->charts.count,
                             &writer->of_hosts, error);
    if (!result)
        result = fit_columns(writer, run, CORE_CELLS, n_core_hosts * cores_per_host,
                             &writer->of_cores, error);
    size_t room = writer->fine.count + writer->of_hosts.count + writer->of_cores.count;
    writer->cells = arena_alloc(&writer->memory, room, sizeof *writer->cells);
    writer->packed = arena_alloc(&writer->memory, room + 32, 2);
    return result || (writer->cells && writer->packed) ? result : error_no_memory(error);
}

static void write_edges(const struct timeline_writer *writer, const char *key,
                        const struct columns *columns)
{
    struct json *json = writer->json;
    json_open(json, key, '[');
    for (size_t i = 0; i <= columns->count; i++)
        json_time(json, NULL, columns->edges[i] - writer->origin);
    json_close(json, ']');
}

static void write_charts(const struct timeline_writer *writer)
{
    json_open(writer->json, "charts", '[');
    for (size_t i = 0; i < writer->charts.count; i++) {
        const struct band *band = &writer->charts.items[i].band;
        json_open(writer->json, NULL, '{');
        json_text(writer->json, "metric", writer->charts.items[i].name);
        write_cells(writer, "low", band->low, band->n_columns);
        write_cells(writer, "mean", band->mean, band->n_columns);
        write_cells(writer, "high", band->high, band->n_columns);
        write_cells(writer, "count", band->count, band->n_columns);
        json_close(writer->json, '}');
    }
    json_close(writer->json, ']');
}

static int write_timeline(struct timeline_writer *writer, struct js_run *run,
                          struct js_error *error)
{
    struct json *json = writer->json;
    json_open(json, "timeline", '{');
    size_t fewest = writer->of_hosts.count < writer->of_cores.count ? writer->of_hosts.count
                                                                    : writer->of_cores.count;
    json_bool(json, "thinned",
              fewest + 2 < writer->n_intervals); /* its ends may join their neighbours */
    write_edges(writer, "edges", &writer->fine);
    write_edges(writer, "host_edges", &writer->of_hosts);
    write_edges(writer, "core_edges", &writer->of_cores);
    json_open(json, "hosts", '[');
    int result = js_run_each_host_paged(run, JS_ALIGN_NONE, NULL, NULL, write_host, writer, error);
    json_close(json, ']');
    write_charts(writer);
    json_close(json, '}');
    return result;
}

/* -ENODATA if the run has no length. */
static int choose_period(struct timeline_writer *writer, struct js_run *run, double from, double to,
                         struct js_error *error)
{
    const int64_t *times = NULL;
    size_t n_times = 0;
    int result = js_run_get_info(run)->n_hosts
                     ? js_run_times(run, JS_ALIGN_LINEAR, &times, &n_times, error)
                     : 0;
    if (result < 0 || n_times < 2)
        return result < 0 ? result : -ENODATA;
    double length = (double)(times[n_times - 1] - times[0]);
    writer->origin = times[0];
    writer->from = times[0] + (int64_t)fmin(fmax(from * 1e9, 0), length);
    writer->to = times[0] + (int64_t)fmin(fmax(to * 1e9, 0), length);
    for (size_t i = 1; i < n_times; i++)
        writer->n_intervals += times[i] > writer->from && times[i - 1] < writer->to;
    return columns_make_between(run, MOST_COLUMNS, writer->from, writer->to, &writer->fine, error);
}

int page_write_timeline(struct json *json, struct js_run *run, const struct js_summary *summary,
                        double from, double to, struct js_error *error)
{
    struct timeline_writer writer = {.json = json};
    int result = choose_period(&writer, run, from, to, error);
    if (result == -ENODATA)
        return 0;
    if (!result)
        result = plan(&writer, run, summary, error);
    if (!result)
        result = write_timeline(&writer, run, error);
    free(writer.fine.edges);
    free(writer.of_hosts.edges);
    free(writer.of_cores.edges);
    free(writer.charts.items);
    free(writer.values.items);
    arena_free(&writer.memory);
    return result;
}
