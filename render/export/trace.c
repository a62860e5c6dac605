/* A run as a Chrome trace. A host is a process, and a key is a
 * counter event with an argument for each device. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "render/export/export.h"
#include "render/format/trace_events.h"
#include "render/job/facts.h"

struct trace {
    struct json json;
    const char *job;
    uint64_t process;
};

static uint64_t whole_microseconds(int64_t nanoseconds)
{
    return (uint64_t)(nanoseconds / 1000 * 1000);
}

/* Leaves the event's arguments open. `duration` is for the phase X. */
static void open_event(struct trace *trace, const char *phase, const char *name, int64_t time,
                       int64_t duration)
{
    struct trace_place place = {trace->process, trace->process, whole_microseconds(time)};
    trace_open_event(&trace->json, phase, name, place, whole_microseconds(duration));
}

struct key_values {
    const struct js_table *table;
    size_t n_times;
    double *rates;    /* [device][time] for a counter; else NULL */
    uint64_t *levels; /* likewise for a gauge, so that the table is not read across its series */
    uint8_t *states;
};

static bool is_known(const struct key_values *values, size_t device, size_t row)
{
    if (values->rates)
        return !isnan(values->rates[device * values->n_times + row]);
    return values->states[device * values->n_times + row] != JS_ABSENT;
}

/* A viewer holds a track's last value, so where one stops, an instant event says so. */
static void write_row(struct trace *trace, const struct key_values *values, const char *name,
                      size_t row)
{
    const struct js_table_info *info = js_table_get_info(values->table);
    bool any_known = false, any_lost = false;
    for (size_t device = 0; device < info->n_devices; device++) {
        any_known |= is_known(values, device, row);
        any_lost |= row && !is_known(values, device, row) && is_known(values, device, row - 1);
    }
    if (any_lost) {
        open_event(trace, "i", "no data", info->times[row], 0);
        json_text(&trace->json, "track", name);
        trace_close_event(&trace->json);
    }
    if (!any_known)
        return;
    open_event(trace, "C", name, info->times[row], 0);
    for (size_t device = 0; device < info->n_devices; device++) {
        const char *label = js_table_device(values->table, device);
        if (!is_known(values, device, row))
            continue;
        if (values->rates)
            json_number(&trace->json, label, values->rates[device * values->n_times + row]);
        else
            json_count(&trace->json, label, values->levels[device * values->n_times + row]);
    }
    trace_close_event(&trace->json);
}

static int write_key(struct trace *trace, const struct js_table *table, size_t index,
                     struct js_error *error)
{
    const struct js_table_info *info = js_table_get_info(table);
    const struct js_key *key = js_table_key(table, index);
    bool is_counter = key->kind == JS_COUNTER, has_unit = is_counter || *key->unit;
    char name[800];
    snprintf(name, sizeof name, "%s %s%s%s%s%s", info->type, key->name, has_unit ? " (" : "",
             *key->unit || !is_counter ? key->unit : "1", is_counter ? "/s" : "",
             has_unit ? ")" : "");
    size_t n_times = info->n_times, n_cells = info->n_devices * n_times;
    struct key_values values = {table, .n_times = n_times};
    bool good = is_counter ? (values.rates = calloc(n_cells, sizeof *values.rates)) != NULL
                           : (values.levels = calloc(n_cells, sizeof *values.levels)) &&
                                 (values.states = malloc(n_cells));
    int result = good ? 0 : error_no_memory(error);
    for (size_t device = 0; !result && device < info->n_devices; device++) {
        const struct js_series *series = js_table_series(table, device, index);
        if (is_counter) {
            result = js_table_rates(table, device, index, values.rates + device * n_times, error);
        } else {
            memcpy(values.levels + device * n_times, series->values,
                   n_times * sizeof *values.levels);
            memcpy(values.states + device * n_times, series->states, n_times);
        }
        js_table_release_pages(table);
    }
    for (size_t row = 0; !result && row + is_counter < info->n_times; row++)
        write_row(trace, &values, name, row);
    free(values.rates);
    free(values.levels);
    free(values.states);
    return result;
}

static int write_host(void *context, const struct export_host *host, struct js_error *error)
{
    struct trace *trace = context;
    char title[300];
    trace->process++;
    open_event(trace, "M", "process_name", host->info->start, 0);
    json_text(&trace->json, "name", host->info->name);
    trace_close_event(&trace->json);
    snprintf(title, sizeof title, "job %s", trace->job);
    open_event(trace, "X", title, host->info->start, host->info->end - host->info->start);
    trace_close_event(&trace->json);
    const struct js_mark *mark;
    for (size_t i = 0; (mark = js_host_mark(host->host, i)); i++) {
        open_event(trace, "i", mark->text, mark->time, 0);
        json_text(&trace->json, "kind", mark->kind);
        trace_close_event(&trace->json);
    }
    int result = 0;
    for (size_t i = 0; i < host->n_tables; i++)
        for (size_t key = 0; !result && js_table_key(host->tables[i], key); key++)
            result = write_key(trace, host->tables[i], key, error);
    return result;
}

int export_trace(struct export *export, struct js_error *error)
{
    struct trace trace = {{.out = export->output.stream}, js_run_get_info(export->run)->job, 0};
    json_open(&trace.json, NULL, '{');
    json_open(&trace.json, "otherData", '{');
    json_text(&trace.json, "job", trace.job);
    facts_write_json(&trace.json, export->run, FACTS_ALL);
    json_close(&trace.json, '}');
    json_open(&trace.json, "traceEvents", '[');
    int result = export_each_host(export, write_host, &trace, error);
    if (result < 0)
        return result;
    json_close(&trace.json, ']');
    json_close(&trace.json, '}');
    return 0;
}
