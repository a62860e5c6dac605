/* The Chrome trace, in rocprof's sections. */
#include "base/text.h"
#include "probes/gputrace/report.h"
#include "render/format/spell.h"
#include "render/format/trace_events.h"

enum {
    SHARED_LANES = 64
};

struct chrome {
    struct gputrace *job;
    struct json json;
    bool is_named[SECTION_END];
    uint64_t lane_ends[SHARED_LANES];
};

static struct trace_place place_of(const struct chrome *chrome, struct gpu_point point)
{
    uint64_t origin = chrome->job->trace.origin;
    return (struct trace_place){point.section, point.lane,
                                point.time > origin ? point.time - origin : 0};
}

static void name_section(struct chrome *chrome, unsigned section)
{
    static const char *const names[SECTION_FIRST_GPU] = {"Markers and Ranges", "COPY",
                                                         "CPU HIP API", "CPU HSA API"};
    if (chrome->is_named[section])
        return;
    chrome->is_named[section] = true;
    char name[32];
    if (section >= SECTION_FIRST_BARRIERS)
        snprintf(name, sizeof name, "GPU%u Barriers", section - SECTION_FIRST_BARRIERS);
    else
        snprintf(name, sizeof name, "GPU%u", section - SECTION_FIRST_GPU);
    trace_name_process(&chrome->json, section, section < SECTION_FIRST_GPU ? names[section] : name);
}

/* Ranges that are started and stopped need not nest, and a viewer drops those that cross. */
static uint32_t free_lane(struct chrome *chrome, const struct gpu_event *range)
{
    uint32_t lane = 0;
    while (lane + 1 < SHARED_LANES && chrome->lane_ends[lane] > range->begin)
        lane++;
    chrome->lane_ends[lane] = range->end;
    return lane;
}

/* As text, which is how JavaScript keeps all the digits. */
static void write_digits(struct json *json, const char *key, uint64_t number)
{
    char digits[24] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    json_text(json, key, first);
}

static void write_slice(struct chrome *chrome, struct gpu_table *table, size_t row)
{
    const struct gpu_trace *trace = table->trace;
    struct gpu_event event;
    if (table->kind != GPU_DISPATCH)
        event = trace->events[table->kind].items[row];
    else if (!gpu_dispatch_event(trace, &trace->dispatches.items[row], &event))
        return;
    if (table->kind == GPU_RANGE && !event.lane)
        event.lane = free_lane(chrome, &event);
    name_section(chrome, event.section);
    trace_open_event(&chrome->json, "X", gpu_text(trace, event.name),
                     place_of(chrome, (struct gpu_point){event.begin, event.section, event.lane}),
                     event.end > event.begin ? event.end - event.begin : 0);
    const struct gpu_value *values = gpu_table_row(table, row);
    for (size_t i = 0; i < table->fields.count; i++) {
        const char *key = table->fields.items[i].name;
        if (text_starts(key, "__") || values[i].kind == VALUE_ABSENT)
            continue;
        if (values[i].kind == VALUE_NUMBER)
            write_digits(&chrome->json, key, values[i].number);
        else if (*values[i].text)
            json_text(&chrome->json, key, values[i].text);
    }
    if (event.is_open)
        json_bool(&chrome->json, "unfinished", true);
    trace_close_event(&chrome->json);
}

static bool write_other_data(struct json *json, const struct gpu_trace *trace)
{
    struct names written = {0};
    bool whole = true;
    json_open(json, "otherData", '{');
    write_digits(json, "origin_ns", trace->origin);
    for (size_t i = 0; whole && i < trace->facts.count; i++) {
        const struct gpu_fact *fact = &trace->facts.items[i];
        if (names_find(&written, fact->name) < 0)
            json_text(json, fact->name, fact->value);
        whole = names_add(&written, fact->name) >= 0;
    }
    names_free(&written);
    json_open(json, "problems", '[');
    for (size_t i = 0; i < trace->problems.count; i++) {
        json_open(json, NULL, '{');
        json_count(json, "count", trace->problems.items[i].count);
        json_text(json, "what", trace->problems.items[i].what);
        json_text(json, "file", trace->problems.items[i].file);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
    return whole;
}

int gputrace_write_chrome(struct gputrace *job, const struct output *file, enum gpu_kind kind,
                          struct js_error *error)
{
    struct chrome chrome = {.job = job, .json = {.out = file->stream}};
    bool whole = true;
    json_open(&chrome.json, NULL, '{');
    json_open(&chrome.json, "traceEvents", '[');
    for (kind = 0; whole && kind < GPU_N_KINDS; kind++) {
        struct gpu_table table;
        whole = gpu_table_open(&table, &job->trace, kind);
        for (size_t row = 0; whole && row < table.n_rows && !ferror(file->stream); row++) {
            write_slice(&chrome, &table, row);
            gputrace_show_row(job, file, &table, row);
        }
        gpu_table_close(&table);
    }
    for (size_t i = 0; i < job->trace.flows.count; i++) {
        const struct gpu_flow *flow = &job->trace.flows.items[i];
        trace_flow(&chrome.json, i, place_of(&chrome, flow->from), place_of(&chrome, flow->to));
    }
    json_close(&chrome.json, ']');
    whole &= write_other_data(&chrome.json, &job->trace);
    json_close(&chrome.json, '}');
    return whole ? 0 : error_no_memory(error);
}
