/* roctx ranges: pairs their beginnings and ends, and finds the one around each call. */
#include <stdlib.h>

#include "probes/gputrace/build.h"

enum operation {
    MARK,
    PUSH,
    POP,
    START,
    STOP
};

static int marks_by_time(const void *left, const void *right)
{
    const struct gpu_mark *a = left, *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->serial, b->serial);
}

static uint64_t last_time(const struct gpu_trace *trace)
{
    uint64_t last = trace->marks.items[trace->marks.count - 1].time;
    for (size_t kind = 0; kind < COUNT_OF(trace->events); kind++)
        for (size_t i = 0; i < trace->events[kind].count; i++)
            if (trace->events[kind].items[i].end > last)
                last = trace->events[kind].items[i].end;
    return last;
}

/* Open ranges are stacks, linked through `detail`: one for each thread, and for each range id. */
static void take_mark(struct gpu_trace *trace, const struct gpu_mark *mark, struct lookup *tops,
                      uint64_t last)
{
    gpu_events *ranges = &trace->events[GPU_RANGE];
    bool by_id = mark->operation >= START;
    uint64_t owner = (uint64_t)by_id << 32 | mark->pid, key = by_id ? mark->range : mark->tid;
    if (mark->operation == POP || mark->operation == STOP) {
        uint32_t top = lookup_get(tops, owner, key);
        if (!top) {
            gpu_note(trace, "unmatched ranges have an end but no beginning", NULL, 0, NULL);
            return;
        }
        struct gpu_event *range = &ranges->items[top - 1];
        range->end = mark->time;
        range->is_open = false;
        gpu_lookup_put(trace, tops, owner, key, range->detail);
        return;
    }
    struct gpu_event range = {.begin = mark->time,
                              .end = mark->time + (mark->time < UINT64_MAX),
                              .index = ranges->count,
                              .pid = mark->pid,
                              .tid = mark->tid,
                              .lane = by_id ? 0 : mark->tid,
                              .name = mark->text};
    if (mark->operation != MARK) {
        range.end = last;
        range.is_open = true;
        range.detail = gpu_lookup_put(trace, tops, owner, key, (uint32_t)ranges->count + 1);
    }
    gpu_add_event(trace, GPU_RANGE, range);
}

static int outermost_first(const void *left, const void *right)
{
    const struct gpu_event *a = left, *b = right;
    if (a->begin != b->begin)
        return ORDER(a->begin, b->begin);
    return a->end != b->end ? ORDER(b->end, a->end) : ORDER(a->index, b->index);
}

void gpu_pair_ranges(struct gpu_trace *trace)
{
    gpu_events *ranges = &trace->events[GPU_RANGE];
    ARRAY_SORT(trace->marks, marks_by_time);
    uint64_t last = trace->marks.count ? last_time(trace) : 0;
    struct lookup tops = {0};
    for (size_t i = 0; i < trace->marks.count && !trace->out_of_memory; i++)
        take_mark(trace, &trace->marks.items[i], &tops, last);
    lookup_free(&tops);
    ARRAY_SORT(*ranges, outermost_first);
    for (size_t i = 0; i < ranges->count; i++)
        if (ranges->items[i].is_open)
            gpu_note(trace, "unmatched ranges never end, and are drawn to the end of the trace",
                     NULL, 0, gpu_text(trace, ranges->items[i].name));
}

/* Takes off a stack what ended before the call did, and gives what is then on top. */
static const struct gpu_event *innermost(struct gpu_trace *trace, struct lookup *tops,
                                         const struct gpu_event *call, uint32_t lane)
{
    const struct gpu_event *ranges = trace->events[GPU_RANGE].items;
    uint32_t top = lookup_get(tops, call->pid, lane), before = top;
    while (top && ranges[top - 1].end < call->end)
        top = ranges[top - 1].detail;
    if (top != before)
        gpu_lookup_put(trace, tops, call->pid, lane, top);
    return top ? &ranges[top - 1] : NULL;
}

/* Both lists are in order of time. A range of the whole process stands in for one of the thread. */
uint32_t *gpu_ranges_of_calls(struct gpu_trace *trace)
{
    const gpu_events *calls = &trace->events[GPU_HIP], *ranges = &trace->events[GPU_RANGE];
    uint32_t *names = calloc(calls->count + 1, sizeof *names);
    struct lookup tops = {0};
    for (size_t i = 0, next = 0; names && ranges->count && i < calls->count; i++) {
        const struct gpu_event *call = &calls->items[i];
        for (; next < ranges->count && ranges->items[next].begin <= call->begin; next++) {
            struct gpu_event *range = &ranges->items[next];
            range->detail =
                gpu_lookup_put(trace, &tops, range->pid, range->lane, (uint32_t)next + 1);
        }
        const struct gpu_event *around = innermost(trace, &tops, call, call->tid);
        if (around || (around = innermost(trace, &tops, call, 0)))
            names[i] = around->name;
    }
    lookup_free(&tops);
    return names;
}
