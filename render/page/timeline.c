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
#include "render/job/facts.h"
#include "render/page/outliers.h"
#include "render/page/page.h"
#include "render/plot/band.h"
#include "render/plot/parts.h"

enum {
    MOST_COLUMNS = 1500,
    FEWEST_COLUMNS = 16,
    HOST_CELLS = 1100000, /* a cell takes two bytes */
    CORE_CELLS = 300000,
    MOST_CORES = 2048,
    FEWEST_CORE_HOSTS = 3,
    MOST_CHOSEN_HOSTS = 32, /* whose cores are kept, if not all can be */
    MOST_GAPS = 2000,
    UNKNOWN_CODE = 4095
};

struct chart {
    size_t metric;
    const char *name;
    struct band band;
    size_t *lowest, *highest; /* for each fine column, the host that has that value */
    float *cells;             /* [host][column], if hosts are compared in this metric; else NULL */
    struct outlying_hosts outliers;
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
    size_t n_hosts, n_core_hosts;
    size_t next_host, n_gaps;
    int64_t last_time;  /* of the host in hand */
    struct parts parts; /* of a long period: the lines of the charts, and then those of the cores */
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

/* It goes on from the last sample that it was given. */
static void write_gaps(struct timeline_writer *writer, const struct line *line)
{
    for (size_t i = 0; i < line->n_times && writer->n_gaps < MOST_GAPS; i++) {
        int64_t ends[] = {writer->last_time, line->times[i]};
        writer->last_time = ends[1] > ends[0] ? ends[1] : ends[0];
        if (!ends[0] || !line_has_gap(&(struct line){ends, 2, .interval = line->interval}, 0) ||
            ends[1] < writer->from || ends[0] > writer->to)
            continue;
        writer->n_gaps++;
        json_open(writer->json, NULL, '[');
        json_time(writer->json, NULL, ends[0] - writer->origin);
        json_time(writer->json, NULL, ends[1] - writer->origin);
        json_close(writer->json, ']');
    }
}

static void write_metric(struct timeline_writer *writer, struct chart *chart,
                         const struct line *line)
{
    write_line(writer, &writer->of_hosts, line);
    for (size_t i = 0; chart->cells && i < writer->of_hosts.count; i++)
        chart->cells[writer->next_host * writer->of_hosts.count + i] = (float)writer->cells[i];
    columns_fill(&writer->fine, line, writer->cells);
    for (size_t i = 0; i < writer->fine.count; i++) {
        if (!isnan(writer->cells[i]) && !(writer->cells[i] >= chart->band.low[i]))
            chart->lowest[i] = writer->next_host;
        if (!isnan(writer->cells[i]) && !(writer->cells[i] <= chart->band.high[i]))
            chart->highest[i] = writer->next_host;
    }
    band_add(&chart->band, writer->cells);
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
        write_metric(writer, chart, line);
    }
    json_close(writer->json, ']');
    return 0;
}

static void write_core(const struct timeline_writer *writer, const char *name,
                       const struct line *line)
{
    json_open(writer->json, NULL, '[');
    json_text(writer->json, NULL, name);
    write_line(writer, &writer->of_cores, line);
    json_close(writer->json, ']');
}

static int write_cores(struct timeline_writer *writer, struct js_host *host,
                       const struct line *line, struct js_error *error)
{
    const char *name;
    int result;
    json_open(writer->json, "cores", '[');
    for (size_t i = 0;
         (result = js_host_core_usage(host, i, &name, writer->values.items, error)) > 0; i++)
        write_core(writer, name, line);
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
    json_open(writer->json, "gaps", '[');
    writer->last_time = 0;
    write_gaps(writer, &line);
    json_close(writer->json, ']');
    int result = write_metrics(writer, host, &line, error);
    if (writer->n_core_hosts == writer->n_hosts && !result)
        result = write_cores(writer, host, &line, error);
    writer->next_host++;
    json_close(writer->json, '}');
    return result;
}

static int take_part(void *context, struct js_host *host, struct js_error *error)
{
    struct timeline_writer *writer = context;
    struct line line = line_of_host(host);
    const char *name;
    int result = ARRAY_RESERVE(writer->values, line.n_times) ? 0 : error_no_memory(error);
    line.values = writer->values.items;
    write_gaps(writer, &line);
    for (size_t i = 0; result >= 0 && i < writer->charts.count; i++) {
        const struct chart *chart = &writer->charts.items[i];
        if ((result = js_host_metric(host, chart->metric, writer->values.items, error)) >= 0 &&
            !parts_add(&writer->parts, chart->name, &line))
            result = error_no_memory(error);
    }
    for (size_t i = 0;
         result >= 0 &&
         (result = js_host_core_usage(host, i, &name, writer->values.items, error)) > 0;
         i++)
        if (!parts_add(&writer->parts, name, &line))
            result = error_no_memory(error);
    return result;
}

static int write_host_in_parts(struct timeline_writer *writer, struct js_run *run,
                               struct js_error *error)
{
    const struct parts *parts = &writer->parts;
    struct json *json = writer->json;
    json_open(json, NULL, '{');
    json_open(json, "gaps", '[');
    int result =
        parts_read(&writer->parts, run, writer->from, writer->to, NULL, take_part, writer, error);
    json_close(json, ']');
    json_open(json, "metrics", '[');
    size_t next = 0;
    for (; !result && next < parts->cells.count && next < writer->charts.count; next++) {
        struct line line = parts_line(parts, next);
        write_metric(writer, &writer->charts.items[next], &line);
    }
    json_close(json, ']');
    json_open(json, "cores", '[');
    for (; !result && next < parts->cells.count; next++) {
        struct line line = parts_line(parts, next);
        write_core(writer, parts->names.list.items[next], &line);
    }
    json_close(json, ']');
    json_close(json, '}');
    return result;
}

static int by_usage(const void *left, const void *right)
{
    const struct ranked_host *a = left, *b = right;
    return a->usage != b->usage ? ORDER(a->usage, b->usage) : ORDER(a->index, b->index);
}

static size_t count_worst(const struct chart *chart)
{
    return chart->outliers.count < MOST_OUTLIERS ? chart->outliers.count : MOST_OUTLIERS;
}

struct chosen_hosts {
    size_t count, most;
    size_t indexes[MOST_CHOSEN_HOSTS];
};

static void choose_host(struct chosen_hosts *chosen, size_t host)
{
    size_t place = 0;
    while (place < chosen->count && chosen->indexes[place] != host)
        place++;
    if (place == chosen->count && chosen->count < chosen->most)
        chosen->indexes[chosen->count++] = host;
}

/* The idlest host, the busiest, and others at even steps in between. */
static bool choose_usual_hosts(struct timeline_writer *writer, const struct js_summary *summary,
                               struct chosen_hosts *chosen)
{
    struct ranked_host *ranks = arena_alloc(&writer->memory, writer->n_hosts, sizeof *ranks);
    size_t count = 0, metric = job_metric_index(summary, "cpu_usage");
    size_t wanted = chosen->most - chosen->count;
    for (size_t host = 0; ranks && host < writer->n_hosts; host++) {
        ranks[count] = (struct ranked_host){host, js_summary_host_value(summary, metric, host)};
        count += !isnan(ranks[count].usage);
    }
    array_sort(ranks, count, sizeof *ranks, by_usage);
    for (size_t i = 0; count && i < wanted; i++)
        choose_host(chosen, ranks[wanted > 1 ? i * (count - 1) / (wanted - 1) : count / 2].index);
    return ranks;
}

/* Which hosts are the worst is known only once all have been read, so these are read again. */
static int write_chosen_cores(struct timeline_writer *writer, struct js_run *run,
                              const struct js_summary *summary, struct js_error *error)
{
    struct chosen_hosts chosen = {.most = writer->n_core_hosts - 1}; /* one is for comparison */
    const struct js_finding *finding;
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++) {
        int host = finding->host ? js_run_find_host(run, finding->host, NULL) : -1;
        if (host >= 0)
            choose_host(&chosen, (size_t)host);
    }
    for (size_t place = 0; place < MOST_OUTLIERS; place++)
        for (size_t i = 0; i < writer->charts.count; i++)
            if (place < count_worst(&writer->charts.items[i]))
                choose_host(&chosen, writer->charts.items[i].outliers.worst[place]);
    chosen.most++;
    int result = choose_usual_hosts(writer, summary, &chosen) ? 0 : error_no_memory(error);
    json_open(writer->json, "chosen_hosts", '[');
    for (size_t i = 0; !result && i < chosen.count; i++) {
        struct js_host *host = NULL;
        if ((result = js_host_read_paged(run, chosen.indexes[i], JS_ALIGN_NONE, NULL, NULL, &host,
                                         error)) < 0)
            break;
        struct line line = line_of_host(host);
        json_open(writer->json, NULL, '{');
        json_count(writer->json, "index", chosen.indexes[i]);
        result = ARRAY_RESERVE(writer->values, line.n_times) ? 0 : error_no_memory(error);
        line.values = writer->values.items;
        if (!result)
            result = write_cores(writer, host, &line, error);
        json_close(writer->json, '}');
        js_host_free(host);
    }
    json_close(writer->json, ']');
    return result;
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
        chart.lowest = arena_alloc(&writer->memory, writer->fine.count, sizeof *chart.lowest);
        chart.highest = arena_alloc(&writer->memory, writer->fine.count, sizeof *chart.highest);
        if (!chart.lowest || !chart.highest ||
            !band_start(&chart.band, writer->fine.count, &writer->memory) ||
            !ARRAY_PUSH(writer->charts, chart))
            return false;
    }
    return true;
}

/* In the others, such as traffic to files, the hosts of a healthy job may well differ. */
static bool compares_hosts(const struct js_metric *metric)
{
    static const char *const names[] = {"cpu_usage",        "core_usage",  "gpu_usage", "flops",
                                        "memory_bandwidth", "memory_peak", "clock_rate"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(metric->definition->name, names[i]))
            return !metric->shared;
    return false;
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
    n_core_hosts = n_core_hosts >= n_hosts            ? n_hosts
                   : n_core_hosts > MOST_CHOSEN_HOSTS ? MOST_CHOSEN_HOSTS
                                                      : n_core_hosts;
    writer->n_hosts = n_hosts;
    writer->n_core_hosts = n_core_hosts;
    if (!choose_charts(writer, summary))
        return error_no_memory(error);
    int result = fit_columns(writer, run, HOST_CELLS, n_hosts * writer->charts.count,
                             &writer->of_hosts, error);
    if (!result)
        result = fit_columns(writer, run, CORE_CELLS, n_core_hosts * cores_per_host,
                             &writer->of_cores, error);
    for (size_t i = 0; !result && i < writer->charts.count; i++) {
        struct chart *chart = &writer->charts.items[i];
        if (compares_hosts(js_summary_metric(summary, chart->metric)) &&
            !(chart->cells = arena_alloc(&writer->memory, n_hosts * writer->of_hosts.count,
                                         sizeof *chart->cells)))
            result = error_no_memory(error);
    }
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

static void write_indexes(struct json *json, const char *key, const size_t *indexes, size_t count)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        json_count(json, NULL, indexes[i]);
    json_close(json, ']');
}

static void write_charts(const struct timeline_writer *writer)
{
    json_open(writer->json, "charts", '[');
    for (size_t i = 0; i < writer->charts.count; i++) {
        const struct chart *chart = &writer->charts.items[i];
        const struct band *band = &chart->band;
        json_open(writer->json, NULL, '{');
        json_text(writer->json, "metric", chart->name);
        write_cells(writer, "low", band->low, band->n_columns);
        write_cells(writer, "mean", band->mean, band->n_columns);
        write_cells(writer, "high", band->high, band->n_columns);
        write_cells(writer, "count", band->count, band->n_columns);
        if (writer->n_hosts > 1) {
            write_indexes(writer->json, "lowest", chart->lowest, band->n_columns);
            write_indexes(writer->json, "highest", chart->highest, band->n_columns);
        }
        write_indexes(writer->json, "outliers", chart->outliers.worst, count_worst(chart));
        json_count(writer->json, "n_outliers", chart->outliers.count);
        json_close(writer->json, '}');
    }
    json_close(writer->json, ']');
}

static int write_timeline(struct timeline_writer *writer, struct js_run *run,
                          const struct js_summary *summary, struct js_error *error)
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
    int result = is_read_in_parts(run) ? write_host_in_parts(writer, run, error)
                                       : js_run_each_host_paged(run, JS_ALIGN_NONE, NULL, NULL,
                                                                write_host, writer, error);
    json_close(json, ']');
    for (size_t i = 0; !result && i < writer->charts.count; i++) {
        struct chart *chart = &writer->charts.items[i];
        const char *unit = js_summary_metric(summary, chart->metric)->definition->unit;
        if (chart->cells &&
            !find_outlying_hosts(chart->cells, writer->n_hosts, &writer->of_hosts,
                                 text_equal(unit, "ratio"), &writer->memory, &chart->outliers))
            result = error_no_memory(error);
    }
    if (!result && writer->n_core_hosts < writer->n_hosts)
        result = write_chosen_cores(writer, run, summary, error);
    write_charts(writer);
    json_close(json, '}');
    return result;
}

/* -ENODATA if the run has no length. */
static int choose_period(struct timeline_writer *writer, struct js_run *run, double from, double to,
                         struct js_error *error)
{
    const struct js_run_info *info = js_run_get_info(run);
    const int64_t ends[] = {info->start, info->end}, *times = ends;
    size_t n_times = is_read_in_parts(run) ? COUNT_OF(ends) : 0;
    int result =
        info->n_hosts && !n_times ? js_run_times(run, JS_ALIGN_LINEAR, &times, &n_times, error) : 0;
    if (result < 0 || n_times < 2)
        return result < 0 ? result : -ENODATA;
    double length = (double)(times[n_times - 1] - times[0]);
    writer->origin = times[0];
    writer->from = times[0] + (int64_t)fmin(fmax(from * 1e9, 0), length);
    writer->to = times[0] + (int64_t)fmin(fmax(to * 1e9, 0), length);
    for (size_t i = 1; i < n_times; i++)
        writer->n_intervals += times[i] > writer->from && times[i - 1] < writer->to;
    if (is_read_in_parts(run))
        writer->n_intervals = (size_t)((writer->to - writer->from) / info->interval);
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
        result = write_timeline(&writer, run, summary, error);
    free(writer.fine.edges);
    free(writer.of_hosts.edges);
    free(writer.of_cores.edges);
    free(writer.charts.items);
    free(writer.values.items);
    parts_free(&writer.parts);
    arena_free(&writer.memory);
    return result;
}
