/* The summary that Princeton's jobstats keeps in Slurm's AdminComment. */
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/array.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "render/export/export.h"
#include "render/job/report.h"

enum {
    SHORT_JOB = 60, /* seconds */
    GZIP_WINDOW = 15 + 16
};

enum gpu_figure {
    GPU_FITTED,
    GPU_PEAK,
    GPU_LOAD,
    N_GPU_FIGURES
};

static const struct {
    const char *name, *key;
} gpu_figures[] = {{"gpu_total_memory", "memory_total"},
                   {"gpu_used_memory", "memory_used"},
                   {"gpu_utilization", "utilization"}};

struct document {
    struct export *export;
    const struct js_summary *summary;
    struct json json;
    double seconds;
    uint64_t n_gpus;                           /* that the job held */
    size_t n_nodes, n_gpus_seen, n_gpus_whole; /* the last have all their figures */
};

static double host_value(const struct document *document, const char *metric, size_t host)
{
    const struct js_summary *summary = document->summary;
    return js_summary_host_value(summary, job_metric_index(summary, metric), host);
}

static double busy_host_cpus(const struct document *document, size_t host)
{
    return round(host_value(document, "cores_used", host) /
                 host_value(document, "cpu_usage", host));
}

/* A summary does not tell the CPUs of a wholly idle host, so such hosts share those left over. */
static double host_cpus(const struct document *document, size_t host)
{
    double cpus = busy_host_cpus(document, host), n_idle = 0;
    double left = (double)js_summary_quality(document->summary)->n_cores;
    for (size_t i = 0; isnan(cpus) && js_run_host(document->export->run, i); i++) {
        n_idle += host_value(document, "cpu_usage", i) == 0;
        left -= fmax(busy_host_cpus(document, i), 0);
    }
    return isnan(cpus) ? round(left / n_idle) : cpus;
}

/* The load's mean over time, or the memory's highest value; NaN if there is none. */
static double gpu_value(const struct js_table *table, size_t device, enum gpu_figure figure)
{
    const struct js_table_info *info = js_table_get_info(table);
    int key = js_table_find_key(table, gpu_figures[figure].key, NULL);
    const struct js_series *series = key < 0 ? NULL : js_table_series(table, device, (size_t)key);
    double highest = NAN, sum = 0, length = 0;
    for (size_t i = 0; series && i < info->n_times; i++) {
        if (series->states[i] == JS_ABSENT)
            continue;
        double interval = i ? (double)(info->times[i] - info->times[i - 1]) : 0;
        highest = fmax(highest, (double)series->values[i]);
        sum += interval * (double)series->values[i];
        length += interval;
    }
    return figure == GPU_LOAD ? round(10 * sum / length) / 10 : highest;
}

/* It is left out unless every GPU has the figure: job_defense_shield stops at maps that differ. */
static bool write_gpu_map(struct json *json, enum gpu_figure figure, const double *values,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (isnan(values[i]) || (figure == GPU_FITTED && values[i] == 0))
            return false;
    json_open(json, gpu_figures[figure].name, '{');
    for (size_t i = 0; i < count; i++) {
        char number[32];
        snprintf(number, sizeof number, "%zu", i);
        json_number(json, number, values[i]);
    }
    json_close(json, '}');
    return true;
}

static int write_gpu_table(struct document *document, const struct js_table *table,
                           struct js_error *error)
{
    size_t count = js_table_get_info(table)->n_devices;
    double *values = calloc(count + 1, sizeof *values);
    if (!values)
        return error_no_memory(error);
    bool is_whole = true;
    for (enum gpu_figure figure = 0; count && figure < N_GPU_FIGURES; figure++) {
        for (size_t i = 0; i < count; i++)
            values[i] = gpu_value(table, i, figure);
        is_whole &= write_gpu_map(&document->json, figure, values, count);
    }
    document->n_gpus_seen += count;
    document->n_gpus_whole += is_whole ? count : 0;
    free(values);
    return 0;
}

/* A summary has no figure for each GPU, unless each node has one. */
static int write_gpus(struct document *document, size_t index, struct js_error *error)
{
    const struct js_run_info *info = js_run_get_info(document->export->run);
    double load = round(1000 * host_value(document, "gpu_usage", index)) / 10;
    double peak = host_value(document, "gpu_memory_peak", index);
    if (!document->n_gpus || (isnan(load) && isnan(peak)))
        return 0;
    struct js_host *host = NULL;
    const struct js_table *table;
    int result = info->pruned ? -ENOENT
                              : js_host_read(document->export->run, index, JS_ALIGN_NONE, "gpu",
                                             &host, error);
    if (result >= 0 && (result = js_host_table(host, "gpu", &table, error)) >= 0)
        result = write_gpu_table(document, table, error);
    js_host_free(host);
    if (result == -ENOENT &&
        document->n_gpus == job_metric(document->summary, "gpu_usage")->n_hosts) {
        write_gpu_map(&document->json, GPU_PEAK, &peak, 1);
        write_gpu_map(&document->json, GPU_LOAD, &load, 1);
        document->n_gpus_seen++;
    }
    return result == -ENOENT ? 0 : result;
}

/* reportseff fails on a node that lacks any of the four figures. */
static int write_node(struct document *document, size_t host, struct js_error *error)
{
    struct json *json = &document->json;
    const char *name = js_run_host(document->export->run, host)->name;
    double cpus = host_cpus(document, host), peak = host_value(document, "memory_peak", host);
    double busy = host_value(document, "cores_used", host) * document->seconds;
    double limit = round(peak / host_value(document, "memory_usage", host));
    if (!isfinite(cpus + peak + busy + limit) || cpus < 1) {
        messages_warn(document->export->messages,
                      "%s is left out: its CPU time, memory or memory limit is not known", name);
        return 0;
    }
    document->n_nodes++;
    json_open(json, name, '{');
    json_number(json, "total_memory", limit);
    json_number(json, "used_memory", round(peak));
    json_number(json, "total_time", floor(10 * fmin(busy, cpus * document->seconds) + 0.5) / 10);
    json_number(json, "cpus", cpus);
    int result = write_gpus(document, host, error);
    json_close(json, '}');
    return result;
}

static int write_document(struct document *document, struct js_error *error)
{
    struct json *json = &document->json;
    struct js_run *run = document->export->run;
    bool knows_gpus = fact_count(run, "gpu_count", &document->n_gpus);
    document->n_gpus = knows_gpus ? document->n_gpus : UINT64_MAX;
    int result = 0;
    json_open(json, NULL, '{');
    json_open(json, "nodes", '{');
    for (size_t i = 0; !result && document->seconds > 0 && js_run_host(run, i); i++)
        result = write_node(document, i, error);
    json_close(json, '}');
    json_number(json, "total_time", document->seconds);
    /* Given a count, reportseff takes each GPU that lacks a figure to be at 0%. */
    uint64_t n_gpus = knows_gpus ? document->n_gpus : document->n_gpus_seen;
    bool is_whole = document->n_gpus_whole >= n_gpus;
    json_number(json, "gpus", is_whole ? (double)n_gpus : NAN);
    json_close(json, '}');
    if (document->n_nodes && !is_whole)
        messages_warn(document->export->messages,
                      "some of the job's GPUs lack figures, so their number is left out too");
    return result;
}

static void write_base64(FILE *out, const unsigned char *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (at + i < size ? data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            fputc(at + i <= size ? digits[bits >> (18 - 6 * i) & 63] : '=', out);
    }
}

static int write_packed(FILE *out, char *text, size_t size, struct js_error *error)
{
    z_stream stream = {.next_in = (Bytef *)text, .avail_in = (uInt)size};
    if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY))
        return error_no_memory(error);
    stream.avail_out = (uInt)deflateBound(&stream, size);
    unsigned char *packed = stream.next_out = malloc(stream.avail_out);
    bool good = packed && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    if (good) {
        fputs("JS1:", out);
        write_base64(out, packed, stream.total_out);
        fputc('\n', out);
    }
    deflateEnd(&stream);
    free(packed);
    return good ? 0 : error_no_memory(error);
}

int export_js1(struct export *export, struct js_error *error)
{
    struct js_summary *summary;
    int result = job_summarize_alone(export->run, "js1", &summary, export->messages, error);
    if (result < 0)
        return result;
    char *text = NULL;
    size_t size;
    struct document document = {export,
                                summary,
                                {.out = memory_stream_open(&text, &size)},
                                .seconds = round(job_seconds(export->run, summary))};
    result = document.json.out ? write_document(&document, error) : error_no_memory(error);
    if (document.json.out && fclose(document.json.out) != 0 && !result)
        result = error_no_memory(error);
    if (!result && document.n_nodes)
        result = write_packed(export->output.stream, text, size, error);
    else if (!result)
        fputs(document.seconds < SHORT_JOB ? "JS1:Short\n" : "JS1:None\n", export->output.stream);
    free(text);
    js_summary_free(summary);
    return result;
}
