/* Statistics by name. */
#include <stdlib.h>
#include <string.h>

#include "probes/gputrace/build.h"

struct summing {
    struct gpu_trace *trace;
    struct gpu_totals *totals;
    struct lookup places; /* (name, 0): its row + 1 */
    bool overflowed;
};

static void add(struct summing *summing, struct gpu_total part)
{
    struct gpu_totals *totals = summing->totals;
    summing->overflowed |= __builtin_add_overflow(totals->total, part.total, &totals->total);
    uint32_t place = lookup_get(&summing->places, part.name, 0);
    if (!place) {
        if (!GPU_PUSH(summing->trace, totals->rows, part))
            gpu_lookup_put(summing->trace, &summing->places, part.name, 0,
                           (uint32_t)totals->rows.count);
        return;
    }
    struct gpu_total *row = &totals->rows.items[place - 1];
    summing->overflowed |= __builtin_add_overflow(row->calls, part.calls, &row->calls);
    row->timed_calls += part.timed_calls;
    row->total += part.total;
    row->least = part.least < row->least ? part.least : row->least;
    row->most = part.most > row->most ? part.most : row->most;
}

static void add_event(struct summing *summing, const struct gpu_event *event, bool is_timed)
{
    if (is_timed && event->end < event->begin) {
        gpu_note(summing->trace, "records end before they begin, and count no time", NULL, 0,
                 gpu_text(summing->trace, event->name));
        is_timed = false;
    }
    uint64_t duration = is_timed ? event->end - event->begin : 0;
    add(summing, (struct gpu_total){event->name, 1, is_timed, duration,
                                    is_timed ? duration : UINT64_MAX, duration});
}

static int largest_first(const void *left, const void *right, void *trace)
{
    const struct gpu_total *a = left, *b = right;
    return a->total != b->total ? ORDER(b->total, a->total)
                                : strcmp(gpu_text(trace, a->name), gpu_text(trace, b->name));
}

static void add_records(struct summing *summing, enum gpu_kind kind)
{
    struct gpu_trace *trace = summing->trace;
    if (kind == GPU_DISPATCH) {
        for (size_t i = 0; i < trace->dispatches.count; i++) {
            struct gpu_event event;
            bool is_timed = gpu_dispatch_event(trace, &trace->dispatches.items[i], &event);
            add_event(summing, &event, is_timed);
        }
    } else if (kind != GPU_HSA || trace->has_hsa_calls) {
        const gpu_events *events = &trace->events[kind];
        for (size_t i = 0; i < events->count; i++)
            add_event(summing, &events->items[i], !events->items[i].is_open);
    }
}

int gpu_sum(struct gpu_trace *trace, struct js_error *error)
{
    for (enum gpu_kind kind = 0; kind < GPU_N_KINDS; kind++) {
        struct gpu_totals *totals = &trace->totals[kind];
        struct summing summing = {.trace = trace, .totals = totals};
        add_records(&summing, kind);
        /* Beside the records that they were made from, statistics would count everything twice. */
        bool has_records =
            totals->rows.count || (kind == GPU_DISPATCH && trace->events[GPU_OP].count);
        for (size_t i = 0; !has_records && i < trace->stated[kind].rows.count; i++)
            add(&summing, trace->stated[kind].rows.items[i]);
        lookup_free(&summing.places);
        if (summing.overflowed)
            return error_set(error, ERANGE, "the durations add up to more than 64 bits hold");
        if (totals->rows.count)
            qsort_r(totals->rows.items, totals->rows.count, sizeof *totals->rows.items,
                    largest_first, trace);
    }
    return 0;
}
