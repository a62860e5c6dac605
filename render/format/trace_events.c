#include "render/format/trace_events.h"

static void open_at(struct json *json, const char *phase, const char *name,
                    struct trace_place place)
{
    json_open(json, NULL, '{');
    json_text(json, "ph", phase);
    json_text(json, "name", name);
    json_count(json, "pid", place.process);
    json_count(json, "tid", place.thread);
    json_thousandths(json, "ts", place.nanoseconds);
}

void trace_open_event(struct json *json, const char *phase, const char *name,
                      struct trace_place place, uint64_t duration)
{
    open_at(json, phase, name, place);
    if (*phase == 'X')
        json_thousandths(json, "dur", duration);
    json_open(json, "args", '{');
}

void trace_close_event(struct json *json)
{
    json_close(json, '}');
    json_close(json, '}');
}

static void write_name(struct json *json, const char *what, struct trace_place place,
                       const char *name)
{
    trace_open_event(json, "M", what, place, 0);
    json_text(json, "name", name);
    trace_close_event(json);
}

void trace_name_process(struct json *json, uint64_t process, const char *name)
{
    write_name(json, "process_name", (struct trace_place){process, 0, 0}, name);
}

void trace_name_thread(struct json *json, uint64_t process, uint64_t thread, const char *name)
{
    write_name(json, "thread_name", (struct trace_place){process, thread, 0}, name);
}

static void write_flow_end(struct json *json, const char *phase, uint64_t id,
                           struct trace_place place)
{
    open_at(json, phase, "dep", place);
    json_text(json, "cat", "DataFlow");
    json_count(json, "id", id);
    json_close(json, '}');
}

void trace_flow(struct json *json, uint64_t id, struct trace_place from, struct trace_place to)
{
    write_flow_end(json, "s", id, from);
    write_flow_end(json, "t", id, to);
}
