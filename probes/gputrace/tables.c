#include "probes/gputrace/tables.h"

#include <stdlib.h>

enum source {
    END_OF_FIELDS,
    BEGIN,
    END,
    DEVICE,
    QUEUE,
    NAME,
    PID,
    TID,
    RANGE,
    ARGUMENTS,
    STREAM,
    INDEX,
    DATA,
    SECTION,
    LANE,
    DURATION,
    KERNEL_NAME,
    DISPATCH_TIME,
    COMPLETE_TIME,
    CELL
};

static const struct gpu_field fields[] = {
    [BEGIN] = {"BeginNs", false, BEGIN},
    [END] = {"EndNs", false, END},
    [DEVICE] = {"dev-id", false, DEVICE},
    [QUEUE] = {"queue-id", false, QUEUE},
    [NAME] = {"Name", true, NAME},
    [PID] = {"pid", false, PID},
    [TID] = {"tid", false, TID},
    [RANGE] = {"roctx-range", true, RANGE},
    [ARGUMENTS] = {"args", true, ARGUMENTS},
    [STREAM] = {"stream-id", false, STREAM},
    [INDEX] = {"Index", false, INDEX},
    [DATA] = {"Data", true, DATA},
    [SECTION] = {"__section", false, SECTION},
    [LANE] = {"__lane", false, LANE},
    [DURATION] = {"DurationNs", false, DURATION},
    [KERNEL_NAME] = {"KernelName", true, KERNEL_NAME},
    [DISPATCH_TIME] = {"DispatchNs", false, DISPATCH_TIME},
    [COMPLETE_TIME] = {"CompleteNs", false, COMPLETE_TIME},
};

static const enum source range_fields[] = {BEGIN, END, PID, TID, NAME, INDEX, SECTION, LANE, 0};
static const enum source call_fields[] = {BEGIN, END,  PID,     TID,  NAME,     ARGUMENTS,
                                          INDEX, DATA, SECTION, LANE, DURATION, 0};
static const enum source op_fields[] = {BEGIN,  END,   DEVICE, QUEUE,   NAME, PID,      TID, RANGE,
                                        STREAM, INDEX, DATA,   SECTION, LANE, DURATION, 0};
static const enum source async_fields[] = {BEGIN, END,     NAME, PID,      TID, INDEX,
                                           DATA,  SECTION, LANE, DURATION, 0};

static bool add_fields(struct gpu_table *table, const enum source *sources)
{
    while (*sources && ARRAY_PUSH(table->fields, fields[*sources]))
        sources++;
    return !*sources;
}

static bool add_dispatch_fields(struct gpu_table *table)
{
    const struct gpu_trace *trace = table->trace;
    table->places = calloc(trace->columns.count + 1, sizeof *table->places);
    if (!table->places || !add_fields(table, (const enum source[]){INDEX, KERNEL_NAME, 0}))
        return false;
    for (int counters = 0; counters <= 1; counters++)
        for (size_t i = 0; i < trace->columns.count; i++) {
            if (trace->columns.items[i].is_counter != counters)
                continue;
            table->places[i] = (uint32_t)table->fields.count;
            if (!ARRAY_PUSH(table->fields,
                            (struct gpu_field){trace->columns.items[i].name, false, CELL}))
                return false;
        }
    for (size_t i = 0; i < trace->dispatches.count; i++)
        if (trace->dispatches.items[i].has_time[TIME_BEGIN])
            return add_fields(table, (const enum source[]){DISPATCH_TIME, BEGIN, END, COMPLETE_TIME,
                                                           DURATION, 0});
    return true;
}

static const enum source *event_fields(const struct gpu_trace *trace, enum gpu_kind kind)
{
    if (kind != GPU_COPY)
        return kind == GPU_OP ? op_fields : kind == GPU_RANGE ? range_fields : call_fields;
    for (size_t i = 0; i < trace->events[kind].count; i++)
        if (!trace->events[kind].items[i].is_async_copy)
            return op_fields;
    return async_fields;
}

bool gpu_table_open(struct gpu_table *table, const struct gpu_trace *trace, enum gpu_kind kind)
{
    static const char *const names[] = {
        [GPU_OP] = "OPS",  [GPU_COPY] = "COPY",   [GPU_HIP] = "HIP",
        [GPU_HSA] = "HSA", [GPU_RANGE] = "rocTX", [GPU_DISPATCH] = "KERN"};
    *table = (struct gpu_table){.trace = trace, .kind = kind, .name = names[kind]};
    table->n_rows = kind == GPU_DISPATCH ? trace->dispatches.count : trace->events[kind].count;
    bool whole = kind == GPU_DISPATCH ? add_dispatch_fields(table)
                                      : add_fields(table, event_fields(trace, kind));
    return whole && (table->values = calloc(table->fields.count + 1, sizeof *table->values));
}

static struct gpu_value number_if(bool is_known, uint64_t number)
{
    return (struct gpu_value){is_known ? VALUE_NUMBER : VALUE_ABSENT, NULL, number};
}

static struct gpu_value id(uint32_t number)
{
    return number_if(number != GPU_NO_ID, number);
}

static struct gpu_value text(const struct gpu_table *table, uint32_t number)
{
    return (struct gpu_value){VALUE_TEXT, gpu_text(table->trace, number), 0};
}

static struct gpu_value event_value(const struct gpu_table *table, const struct gpu_event *event,
                                    enum source source)
{
    switch (source) {
    case BEGIN:
        return number_if(true, event->begin);
    case END:
        return number_if(!event->is_open, event->end);
    case DURATION:
        return number_if(event->end >= event->begin, event->end - event->begin);
    case DEVICE:
        return id(event->device);
    case QUEUE:
        return id(event->queue);
    case PID:
        return id(event->pid);
    case TID:
        return event->tid == GPU_NO_ID ? (struct gpu_value){VALUE_WRITTEN, "-1", 0}
                                       : id(event->tid);
    case STREAM:
        return id(event->stream);
    case INDEX:
        return number_if(true, event->index);
    case SECTION:
        return id(event->section);
    case LANE:
        return id(event->lane);
    case NAME:
        return text(table, event->name);
    default:
        return text(table, source == DATA ? 0 : event->detail);
    }
}

static struct gpu_value dispatch_value(const struct gpu_table *table,
                                       const struct gpu_dispatch *row, enum source source)
{
    enum gpu_time time = source == DISPATCH_TIME ? TIME_DISPATCH
                         : source == BEGIN       ? TIME_BEGIN
                         : source == END         ? TIME_END
                                                 : TIME_COMPLETE;
    struct gpu_event event;
    switch (source) {
    case CELL:
        return number_if(false, 0);
    case INDEX:
        return number_if(true, row->index);
    case KERNEL_NAME:
        return text(table, row->name);
    case DURATION:
        return gpu_dispatch_event(table->trace, row, &event) ? event_value(table, &event, source)
                                                             : number_if(false, 0);
    default:
        return number_if(row->has_time[time], row->times[time]);
    }
}

const struct gpu_value *gpu_table_row(struct gpu_table *table, size_t row)
{
    const struct gpu_trace *trace = table->trace;
    if (table->kind != GPU_DISPATCH) {
        for (size_t i = 0; i < table->fields.count; i++)
            table->values[i] = event_value(table, &trace->events[table->kind].items[row],
                                           table->fields.items[i].source);
        return table->values;
    }
    const struct gpu_dispatch *dispatch = &trace->dispatches.items[row];
    for (size_t i = 0; i < table->fields.count; i++)
        table->values[i] = dispatch_value(table, dispatch, table->fields.items[i].source);
    for (const struct gpu_cell *cell = dispatch->cells; cell; cell = cell->next)
        table->values[table->places[cell->column]] =
            (struct gpu_value){VALUE_WRITTEN, cell->value, 0};
    return table->values;
}

void gpu_table_close(struct gpu_table *table)
{
    free(table->fields.items);
    free(table->values);
    free(table->places);
}
