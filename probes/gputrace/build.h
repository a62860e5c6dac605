/* What the parts that fill a trace share. When memory runs out they set trace->out_of_memory. */
#ifndef PROBES_GPUTRACE_BUILD_H
#define PROBES_GPUTRACE_BUILD_H

#include "probes/gputrace/trace.h"

#define GPU_PUSH(trace, array, ...) ((trace)->out_of_memory |= !ARRAY_PUSH(array, __VA_ARGS__))
#define GPU_NO_IDS .pid = GPU_NO_ID, .tid = GPU_NO_ID, .device = GPU_NO_ID, .queue = GPU_NO_ID

uint32_t gpu_intern(struct gpu_trace *trace, const char *text);
uint32_t gpu_lookup_put(struct gpu_trace *trace, struct lookup *lookup, uint64_t a, uint64_t b,
                        uint32_t number); /* returns the number before */
uint32_t gpu_lookup_count(struct gpu_trace *trace, struct lookup *lookup, uint64_t a,
                          uint64_t b); /* 1 the first time */

bool gpu_to_number(struct gpu_trace *trace, const char *text, uint64_t *number);
bool gpu_to_id(const char *text, uint32_t *id);
void gpu_see_time(struct gpu_trace *trace, uint64_t time);

/* 0 for the default stream, else 1, 2, ... by first sight. */
uint32_t gpu_stream(struct gpu_trace *trace, uint32_t pid, const char *handle);
uint16_t gpu_section(enum gpu_section first, uint32_t device);

void gpu_add_event(struct gpu_trace *trace, enum gpu_kind kind, struct gpu_event event);
void gpu_add_fact(struct gpu_trace *trace, const char *name, const char *value);

/* Counts one more. `what` is a literal; the rest may be NULL and 0. */
void gpu_note(struct gpu_trace *trace, const char *what, const char *file, uint64_t line,
              const char *text);

/* The steps of gpu_finish. */
void gpu_sort_dispatches(struct gpu_trace *trace);
void gpu_pair_ranges(struct gpu_trace *trace);
void gpu_link(struct gpu_trace *trace);
int gpu_sum(struct gpu_trace *trace, struct js_error *error);

/* For each HIP call, the name of the innermost range around it. NULL without memory. */
uint32_t *gpu_ranges_of_calls(struct gpu_trace *trace);

#endif
