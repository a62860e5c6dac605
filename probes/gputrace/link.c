/* Joins kernels and copies to the calls that asked for them, and makes the arrows between. */
#include <stdlib.h>

#include "base/text.h"
#include "probes/gputrace/build.h"

enum {
    DISPATCH_LANES_BESIDE_OPS = 1000
};

struct linking {
    struct gpu_trace *trace;
    struct lookup calls[GPU_N_KINDS]; /* (pid, correlation id): a call's place + 1 */
    struct lookup copy_calls;         /* (pid, how many came before): likewise */
    struct lookup counts_from_zero;   /* (pid, 0): its copies are not numbered by correlation id */
    struct lookup threads;            /* (tid, 0): its pid + 1 */
    uint32_t only_pid;
    uint32_t *ranges;              /* for each HIP call */
    const struct gpu_event **made; /* for each HIP call, its last op */
};

static bool holds_any(const char *text, const char *const *words)
{
    while (*words && !strstr(text, *words))
        words++;
    return *words;
}

static int by_time(const void *left, const void *right)
{
    const struct gpu_event *a = left, *b = right;
    return a->begin != b->begin ? ORDER(a->begin, b->begin) : ORDER(a->index, b->index);
}

static bool is_copy_call(const struct gpu_trace *trace, const struct gpu_event *call)
{
    return text_starts(gpu_text(trace, call->name), "hsa_amd_memory_async_copy");
}

static void index_calls(struct linking *linking, enum gpu_kind kind)
{
    struct gpu_trace *trace = linking->trace;
    gpu_events *calls = &trace->events[kind];
    struct lookup n_copies = {0};
    ARRAY_SORT(*calls, by_time);
    if (!trace->events[GPU_OP].count && !trace->events[GPU_COPY].count && !trace->dispatches.count)
        return;
    for (uint32_t i = 0; i < calls->count; i++) {
        const struct gpu_event *call = &calls->items[i];
        if (!linking->threads.entries.count)
            linking->only_pid = call->pid;
        else if (linking->only_pid != call->pid)
            linking->only_pid = GPU_NO_ID;
        gpu_lookup_put(trace, &linking->threads, call->tid, 0, call->pid + 1);
        if (!call->index_is_guessed || !lookup_get(&linking->calls[kind], call->pid, call->index))
            gpu_lookup_put(trace, &linking->calls[kind], call->pid, call->index, i + 1);
        if (kind == GPU_HSA && is_copy_call(trace, call))
            gpu_lookup_put(trace, &linking->copy_calls, call->pid,
                           gpu_lookup_count(trace, &n_copies, call->pid, 0) - 1, i + 1);
    }
    lookup_free(&n_copies);
}

static uint32_t process_of(const struct linking *linking, const struct gpu_event *work)
{
    if (work->pid != GPU_NO_ID)
        return work->pid;
    return work->tid == GPU_NO_ID ? linking->only_pid
                                  : lookup_get(&linking->threads, work->tid, 0) - 1;
}

/* A call with no id goes by its place in the file, which misleads if some calls were not traced. */
static const struct gpu_event *find_call(const struct linking *linking, enum gpu_kind kind,
                                         const struct gpu_event *work)
{
    static const char *const makes_work[] = {"Launch", "Memcpy",      "Memset",     "Synchronize",
                                             "Wait",   "EventRecord", "WriteValue", NULL};
    uint32_t place = lookup_get(&linking->calls[kind], process_of(linking, work), work->index);
    const struct gpu_event *call = place ? &linking->trace->events[kind].items[place - 1] : NULL;
    if (!call || !call->index_is_guessed)
        return call;
    bool fits = call->kernel || holds_any(gpu_text(linking->trace, call->name), makes_work);
    return fits && call->begin <= work->end ? call : NULL;
}

static const struct gpu_event *find_any_call(const struct linking *linking,
                                             const struct gpu_event *work)
{
    const struct gpu_event *call = find_call(linking, GPU_HIP, work);
    return call ? call : find_call(linking, GPU_HSA, work);
}

static void add_flow(struct gpu_trace *trace, const struct gpu_event *from, uint64_t time,
                     const struct gpu_event *to)
{
    struct gpu_flow flow = {{time < to->begin ? time : to->begin, from->section, from->lane},
                            {to->begin, to->section, to->lane}};
    GPU_PUSH(trace, trace->flows, flow);
}

static void add_call_flow(struct gpu_trace *trace, const struct gpu_event *call,
                          const struct gpu_event *work)
{
    uint64_t half = call->end > call->begin ? (call->end - call->begin) / 2 : 0;
    add_flow(trace, call, call->begin + half, work);
}

/* An op's text is the kind of command, but lately a kernel's is its own name, such as CopyRows. */
static uint16_t section_of_op(const struct gpu_trace *trace, const struct gpu_event *op,
                              const struct gpu_event *call)
{
    const char *text = gpu_text(trace, op->name);
    bool is_barrier = text_equal(text, "Marker") || text_equal(text, "InternalMarker") ||
                      text_equal(text, "hcCommandMarker");
    bool is_kernel = (call && call->kernel) ||
                     holds_any(text, (const char *const[]){"(", "<", "::", "ernel", NULL});
    if (is_barrier || (!is_kernel && strstr(text, "Marker")))
        return gpu_section(SECTION_FIRST_BARRIERS, op->device);
    if (!is_kernel && holds_any(text, (const char *const[]){"Memcpy", "Copy", "Fill", NULL}))
        return SECTION_COPIES;
    return gpu_section(SECTION_FIRST_GPU, op->device);
}

static void sort_out_ops(struct linking *linking)
{
    struct gpu_trace *trace = linking->trace;
    gpu_events *ops = &trace->events[GPU_OP];
    size_t n_kept = 0;
    for (size_t i = 0; i < trace->events[GPU_COPY].count; i++)
        trace->events[GPU_COPY].items[i].section = SECTION_COPIES;
    for (size_t i = 0; i < ops->count; i++) {
        struct gpu_event op = ops->items[i];
        op.section = section_of_op(trace, &op, find_call(linking, GPU_HIP, &op));
        if (op.section == SECTION_COPIES)
            GPU_PUSH(trace, trace->events[GPU_COPY], op);
        else
            ops->items[n_kept++] = op;
    }
    ops->count = n_kept;
}

static const struct gpu_event *find_async_call(const struct linking *linking,
                                               const struct gpu_event *copy)
{
    const struct gpu_event *calls = linking->trace->events[GPU_HSA].items;
    uint32_t pid = process_of(linking, copy), first = lookup_get(&linking->copy_calls, pid, 0);
    if (!first)
        return NULL;
    bool by_order =
        calls[first - 1].index_is_guessed || lookup_get(&linking->counts_from_zero, pid, 0);
    uint32_t place =
        lookup_get(by_order ? &linking->copy_calls : &linking->calls[GPU_HSA], pid, copy->index);
    return place && is_copy_call(linking->trace, &calls[place - 1]) ? &calls[place - 1] : NULL;
}

static void link_work(struct linking *linking, struct gpu_event *work)
{
    struct gpu_trace *trace = linking->trace;
    bool is_barrier = work->section >= SECTION_FIRST_BARRIERS;
    const struct gpu_event *call = work->is_async_copy        ? find_async_call(linking, work)
                                   : work->queue == GPU_NO_ID ? find_any_call(linking, work)
                                                              : find_call(linking, GPU_HIP, work);
    if (call && call->section == SECTION_HIP) {
        size_t place = (size_t)(call - trace->events[GPU_HIP].items);
        if (call->kernel && !is_barrier && work->section != SECTION_COPIES)
            work->name = call->kernel;
        work->stream = call->stream ? call->stream : work->stream;
        work->detail = linking->ranges[place];
        if (!linking->made[place] || linking->made[place]->end < work->end)
            linking->made[place] = work;
    }
    work->detail = work->detail ? work->detail : work->name;
    work->lane = work->stream;
    if (call) {
        work->pid = call->pid;
        work->tid = call->tid;
        add_call_flow(trace, call, work);
    } else if (!is_barrier && linking->threads.entries.count) {
        gpu_note(trace, "kernels and copies match no call, and have no arrow", NULL, 0,
                 gpu_text(trace, work->name));
    }
}

static void link_waits(struct linking *linking)
{
    struct gpu_trace *trace = linking->trace;
    const gpu_events *calls = &trace->events[GPU_HIP];
    uint32_t wait = gpu_intern(trace, "hipStreamSynchronize");
    struct lookup latest = {0}; /* (pid, stream): the place + 1 of its last call that made an op */
    for (uint32_t i = 0; i < calls->count; i++) {
        const struct gpu_event *call = &calls->items[i];
        if (call->name == wait) {
            uint32_t before = gpu_lookup_put(trace, &latest, call->pid, call->stream, 0);
            if (before)
                add_flow(trace, linking->made[before - 1], linking->made[before - 1]->end, call);
        } else if (linking->made[i]) {
            gpu_lookup_put(trace, &latest, call->pid, call->stream, i + 1);
        }
    }
    lookup_free(&latest);
}

/* Writing a packet to a queue is no call, so one is made up for the arrow to start from. */
static void link_dispatches(struct linking *linking)
{
    struct gpu_trace *trace = linking->trace;
    uint32_t name = gpu_intern(trace, "hsa_dispatch");
    trace->first_dispatch_lane = trace->events[GPU_OP].count ? DISPATCH_LANES_BESIDE_OPS : 0;
    for (size_t i = 0; i < trace->dispatches.count; i++) {
        const struct gpu_dispatch *row = &trace->dispatches.items[i];
        struct gpu_event kernel;
        if (!gpu_dispatch_event(trace, row, &kernel))
            continue;
        const struct gpu_event *call = kernel.index ? find_any_call(linking, &kernel) : NULL;
        if (call) {
            add_call_flow(trace, call, &kernel);
        } else if (row->has_time[TIME_DISPATCH]) {
            struct gpu_event made_up = {.begin = row->times[TIME_DISPATCH],
                                        .end = row->times[TIME_DISPATCH],
                                        .index = row->index,
                                        .pid = row->pid,
                                        .tid = row->tid,
                                        .lane = row->tid == GPU_NO_ID ? 0 : row->tid,
                                        .name = name,
                                        .section = SECTION_HSA};
            GPU_PUSH(trace, trace->events[GPU_HSA], made_up);
            add_call_flow(trace, &made_up, &kernel);
        }
    }
}

static void link_all(struct linking *linking)
{
    struct gpu_trace *trace = linking->trace;
    sort_out_ops(linking);
    for (size_t i = 0; i < trace->events[GPU_COPY].count; i++) {
        const struct gpu_event *copy = &trace->events[GPU_COPY].items[i];
        if (copy->is_async_copy && (!copy->index || copy->pid == GPU_NO_ID))
            gpu_lookup_put(trace, &linking->counts_from_zero, process_of(linking, copy), 0, 1);
    }
    for (enum gpu_kind kind = GPU_OP; kind <= GPU_COPY; kind++)
        for (size_t i = 0; i < trace->events[kind].count; i++)
            link_work(linking, &trace->events[kind].items[i]);
    link_waits(linking);
    link_dispatches(linking);
}

void gpu_link(struct gpu_trace *trace)
{
    struct linking linking = {.trace = trace, .only_pid = GPU_NO_ID};
    index_calls(&linking, GPU_HIP);
    index_calls(&linking, GPU_HSA);
    linking.ranges = gpu_ranges_of_calls(trace);
    linking.made = calloc(trace->events[GPU_HIP].count + 1, sizeof *linking.made);
    if (linking.ranges && linking.made)
        link_all(&linking);
    else
        trace->out_of_memory = true;
    free(linking.ranges);
    free(linking.made);
    lookup_free(&linking.calls[GPU_HIP]);
    lookup_free(&linking.calls[GPU_HSA]);
    lookup_free(&linking.copy_calls);
    lookup_free(&linking.counts_from_zero);
    lookup_free(&linking.threads);
}
