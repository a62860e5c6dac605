#include <stdlib.h>

#include "base/text.h"
#include "probes/gputrace/parser.h"

enum {
    QUOTED_LENGTH = 60
};

uint32_t gpu_intern(struct gpu_trace *trace, const char *text)
{
    if (!text || !*text)
        return 0;
    ssize_t number = names_add(&trace->texts, text);
    trace->out_of_memory |= number < 0;
    return (uint32_t)(number + 1);
}

uint32_t gpu_lookup_put(struct gpu_trace *trace, struct lookup *lookup, uint64_t a, uint64_t b,
                        uint32_t number)
{
    uint32_t *place = lookup_place(lookup, a, b), before = place ? *place : 0;
    trace->out_of_memory |= !place;
    if (place)
        *place = number;
    return before;
}

uint32_t gpu_lookup_count(struct gpu_trace *trace, struct lookup *lookup, uint64_t a, uint64_t b)
{
    uint32_t *place = lookup_place(lookup, a, b);
    trace->out_of_memory |= !place;
    return place ? ++*place : 1;
}

bool gpu_to_number(struct gpu_trace *trace, const char *text, uint64_t *number)
{
    if (!text || !text_to_u64(text, number))
        return false;
    trace->has_large_integers |= *number >= INT64_MAX;
    return true;
}

bool gpu_to_id(const char *text, uint32_t *id)
{
    uint64_t number;
    if (!text || !text_to_u64(text, &number) || number > UINT32_MAX)
        return false;
    *id = (uint32_t)number;
    return true;
}

void gpu_see_time(struct gpu_trace *trace, uint64_t time)
{
    if (!trace->has_origin || time < trace->origin)
        trace->origin = time;
    trace->has_origin = true;
}

uint32_t gpu_stream(struct gpu_trace *trace, uint32_t pid, const char *handle)
{
    if (!handle || !*handle || strstr(handle, "nil"))
        return 0;
    uint32_t text = gpu_intern(trace, handle), stream = lookup_get(&trace->streams, pid, text);
    if (!stream)
        gpu_lookup_put(trace, &trace->streams, pid, text, stream = ++trace->n_streams);
    return stream;
}

uint16_t gpu_section(enum gpu_section first, uint32_t device)
{
    uint32_t room = SECTION_FIRST_BARRIERS - SECTION_FIRST_GPU;
    return (uint16_t)(first + (device == GPU_NO_ID ? 0 : device % room));
}

void gpu_add_event(struct gpu_trace *trace, enum gpu_kind kind, struct gpu_event event)
{
    if (kind == GPU_HIP || kind == GPU_HSA) {
        uint32_t ordinal = gpu_lookup_count(trace, &trace->ordinals, kind, event.pid);
        event.index_is_guessed = !event.index;
        event.index = event.index ? event.index : ordinal;
        event.section = kind == GPU_HIP ? SECTION_HIP : SECTION_HSA;
        event.lane = event.tid;
        trace->has_hsa_calls |= kind == GPU_HSA;
    }
    gpu_see_time(trace, event.begin);
    GPU_PUSH(trace, trace->events[kind], event);
}

void gpu_add_fact(struct gpu_trace *trace, const char *name, const char *value)
{
    struct gpu_fact fact = {gpu_text(trace, gpu_intern(trace, name)),
                            gpu_text(trace, gpu_intern(trace, value))};
    GPU_PUSH(trace, trace->facts, fact);
}

void gpu_note(struct gpu_trace *trace, const char *what, const char *file, uint64_t line,
              const char *text)
{
    for (size_t i = trace->problems.count; i-- && trace->problems.items[i].file == file;)
        if (text_equal(trace->problems.items[i].what, what)) {
            trace->problems.items[i].count++;
            return;
        }
    const char *quoted =
        text ? arena_strndup(&trace->memory, text, strnlen(text, QUOTED_LENGTH)) : NULL;
    GPU_PUSH(trace, trace->problems, (struct gpu_problem){what, 1, file, line, quoted});
}

static void free_lookups(struct gpu_trace *trace)
{
    lookup_free(&trace->identities);
    lookup_free(&trace->times_seen);
    lookup_free(&trace->rows_by_rank);
    lookup_free(&trace->rows_by_process);
    lookup_free(&trace->ordinals);
    lookup_free(&trace->streams);
}

int gpu_finish(struct gpu_trace *trace, struct js_error *error)
{
    free_lookups(trace);
    gpu_sort_dispatches(trace);
    gpu_pair_ranges(trace);
    if (!trace->out_of_memory)
        gpu_link(trace);
    int result = trace->out_of_memory ? 0 : gpu_sum(trace, error);
    return trace->out_of_memory ? error_no_memory(error) : result;
}

void gpu_free(struct gpu_trace *trace)
{
    for (size_t kind = 0; kind < COUNT_OF(trace->events); kind++)
        free(trace->events[kind].items);
    for (size_t kind = 0; kind < GPU_N_KINDS; kind++) {
        free(trace->totals[kind].rows.items);
        free(trace->stated[kind].rows.items);
    }
    free(trace->dispatches.items);
    free(trace->columns.items);
    free(trace->flows.items);
    free(trace->problems.items);
    free(trace->facts.items);
    free(trace->marks.items);
    names_free(&trace->files);
    names_free(&trace->texts);
    names_free(&trace->column_keys);
    arena_free(&trace->memory);
    gpu_patterns_free(trace->patterns);
    free_lookups(trace);
}
