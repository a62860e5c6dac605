#include "probes/gputrace/busy.h"

#include <stdlib.h>
#include <string.h>

struct work {
    uint64_t begin, end, bytes;
    uint32_t device, name, pid;
    bool is_copy;
};

typedef ARRAY(struct work) work_list;

static bool is_timed(const struct gpu_event *event)
{
    return !event->is_open && event->begin <= event->end;
}

static void widen(struct gpu_busy *busy, const struct gpu_event *event)
{
    if (is_timed(event) && event->begin < busy->begin)
        busy->begin = event->begin;
    if (is_timed(event) && event->end > busy->end)
        busy->end = event->end;
}

static bool add_work(struct gpu_busy *busy, work_list *list, const struct gpu_event *event,
                     bool is_copy)
{
    widen(busy, event);
    return !is_timed(event) ||
           ARRAY_PUSH(*list, (struct work){event->begin, event->end, event->bytes, event->device,
                                           event->name, event->pid, is_copy});
}

/* Where a trace has both, ops and dispatches are the same kernels. */
static bool list_work(const struct gpu_trace *trace, struct gpu_busy *busy, work_list *list)
{
    const gpu_events *ops = &trace->events[GPU_OP], *copies = &trace->events[GPU_COPY];
    bool is_whole = true;
    struct gpu_event kernel;
    for (size_t i = 0; is_whole && i < ops->count; i++)
        if (ops->items[i].section < SECTION_FIRST_BARRIERS)
            is_whole = add_work(busy, list, &ops->items[i], false);
    for (size_t i = list->count ? SIZE_MAX : 0; is_whole && i < trace->dispatches.count; i++)
        if (gpu_dispatch_event(trace, &trace->dispatches.items[i], &kernel))
            is_whole = add_work(busy, list, &kernel, false);
    for (size_t i = 0; is_whole && i < copies->count; i++)
        is_whole = add_work(busy, list, &copies->items[i], true);
    for (enum gpu_kind kind = GPU_HIP; kind <= GPU_HSA; kind++)
        for (size_t i = 0; i < trace->events[kind].count; i++)
            widen(busy, &trace->events[kind].items[i]);
    return is_whole;
}

static int by_device_and_time(const void *left, const void *right)
{
    const struct work *a = left, *b = right;
    return a->device != b->device ? ORDER(a->device, b->device) : ORDER(a->begin, b->begin);
}

/* The time that it adds to what has been covered up to *until. */
static uint64_t cover(const struct work *work, uint64_t *until)
{
    uint64_t from = work->begin > *until ? work->begin : *until;
    *until = work->end > from ? work->end : from;
    return *until - from;
}

static void offer_gap(struct gpu_device *gpu, struct gpu_gap gap)
{
    for (size_t i = 0; gap.begin < gap.end && i < GPU_GAPS; i++) {
        if (gap.end - gap.begin > gpu->gaps[i].end - gpu->gaps[i].begin) {
            memmove(&gpu->gaps[i + 1], &gpu->gaps[i], (GPU_GAPS - 1 - i) * sizeof gap);
            gpu->gaps[i] = gap;
            return;
        }
    }
}

/* How much of the gap it fills, if it belongs to the gap's GPU or process. */
static uint64_t overlap(const struct gpu_event *event, uint32_t device, const struct gpu_gap *gap)
{
    uint64_t from = event->begin > gap->begin ? event->begin : gap->begin;
    uint64_t to = event->end < gap->end ? event->end : gap->end;
    bool is_own = event->device != GPU_NO_ID ? event->device == device
                                             : event->pid == gap->pid || gap->pid == GPU_NO_ID;
    return is_own && is_timed(event) && from < to ? to - from : 0;
}

/* Of the names that fill half of it, that of the briefest event says most. Copies go before calls,
 * and those before ranges. `filled` has room for every text. */
static void explain_gap(const struct gpu_trace *trace, uint32_t device, struct gpu_gap *gap,
                        uint64_t *filled)
{
    for (enum gpu_kind kind = GPU_COPY; !gap->meanwhile && kind <= GPU_RANGE; kind++) {
        const gpu_events *events = &trace->events[kind];
        uint64_t briefest = UINT64_MAX;
        memset(filled, 0, (trace->texts.list.count + 1) * sizeof *filled);
        for (size_t i = 0; i < events->count; i++) {
            const struct gpu_event *event = &events->items[i];
            uint64_t part = overlap(event, device, gap);
            if (part && (filled[event->name] += part) > (gap->end - gap->begin) / 2 &&
                event->end - event->begin < briefest) {
                briefest = event->end - event->begin;
                gap->meanwhile = event->name;
            }
        }
    }
}

/* Returns the first work of the next GPU. */
static const struct work *sum_up(const struct gpu_busy *busy, const struct work *work,
                                 const struct work *end, struct gpu_device *gpu)
{
    uint64_t either_until = 0;
    struct gpu_gap gap = {.begin = busy->begin};
    for (; work < end && work->device == gpu->device; work++) {
        gpu->in_either += cover(work, &either_until);
        gpu->copies += work->is_copy;
        gpu->copied_bytes += work->bytes;
        if (work->is_copy)
            continue;
        gpu->kernels++;
        gap.end = work->begin;
        gap.after = work->name;
        gap.pid = work->pid;
        offer_gap(gpu, gap);
        gap.before = work->end >= gap.begin ? work->name : gap.before;
        gpu->in_kernels += cover(work, &gap.begin);
    }
    gap.end = busy->end;
    gap.after = 0;
    if (gpu->kernels)
        offer_gap(gpu, gap);
    return work;
}

bool gpu_busy_find(const struct gpu_trace *trace, struct gpu_busy *busy)
{
    work_list list = {0};
    *busy = (struct gpu_busy){.begin = UINT64_MAX};
    uint64_t *filled = calloc(trace->texts.list.count + 1, sizeof *filled);
    bool is_whole = filled && list_work(trace, busy, &list);
    ARRAY_SORT(list, by_device_and_time);
    for (size_t next = 0; is_whole && next < list.count;) {
        struct gpu_device gpu = {.device = list.items[next].device};
        next =
            (size_t)(sum_up(busy, list.items + next, list.items + list.count, &gpu) - list.items);
        for (size_t i = 0; i < GPU_GAPS && gpu.gaps[i].end; i++)
            explain_gap(trace, gpu.device, &gpu.gaps[i], filled);
        is_whole = ARRAY_PUSH(busy->gpus, gpu);
    }
    free(filled);
    free(list.items);
    return is_whole;
}

void gpu_busy_free(struct gpu_busy *busy)
{
    free(busy->gpus.items);
}
