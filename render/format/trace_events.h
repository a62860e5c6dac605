/* Events of Chrome's trace format, which Perfetto reads too. They go in an open array. */
#ifndef RENDER_FORMAT_TRACE_EVENTS_H
#define RENDER_FORMAT_TRACE_EVENTS_H

#include "render/format/json.h"

/* Viewers hold times as doubles, so count them from the start of the trace to keep nanoseconds. */
struct trace_place {
    uint64_t process, thread, nanoseconds;
};

/* Leaves the event's arguments open. `duration` is for the phase X. */
void trace_open_event(struct json *json, const char *phase, const char *name,
                      struct trace_place place, uint64_t duration);
void trace_close_event(struct json *json);

void trace_name_process(struct json *json, uint64_t process, const char *name);
void trace_name_thread(struct json *json, uint64_t process, uint64_t thread, const char *name);

/* An arrow between the slices at two places. */
void trace_flow(struct json *json, uint64_t id, struct trace_place from, struct trace_place to);

#endif
