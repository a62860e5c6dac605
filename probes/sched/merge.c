#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "probes/sched/events.h"

enum {
    HELD_IN_ALL = 1 << 19,
    FEWEST_HELD = 128,
    MOST_HELD = 4096,
    OWN_RECORD = offsetof(struct sched_event, cpu)
};

/* A CPU's events are only nearly in order, since other CPUs and interrupts write among them. So
 * the later half of those that are held waits to be sorted with the next. */
struct source {
    struct sched_event *held;
    size_t next, n_ready, n_held;
    bool has_ended;
};

struct head {
    uint64_t time;
    uint32_t cpu;
};

struct merge {
    struct sched_log *log;
    size_t room;
    struct source *sources;
    struct head *heap;
    size_t n_heads;
    char *records;
};

static int by_time(const void *left, const void *right)
{
    const struct sched_event *a = left, *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->serial, b->serial);
}

static int32_t local_id(const struct sched_log *log, int32_t id)
{
    int32_t local = (int32_t)lookup_get(&log->local_ids, (uint32_t)id, 0);
    return local ? local : -id;
}

static void translate(const struct sched_log *log, struct sched_event *event)
{
    if (event->number != EVENT_TICK)
        event->pid = local_id(log, event->pid);
    if (event->number == EVENT_SWITCH || event->number == EVENT_FORK)
        event->arg0 = local_id(log, event->arg0);
}

static struct sched_event decode(const struct sched_log *log, const char *record)
{
    struct sched_event event = {0};
    if (!log->is_dump) {
        memcpy(&event, record, OWN_RECORD);
        if (log->translates)
            translate(log, &event);
        return event;
    }
    memcpy(&event, record, SCHED_DUMP_RECORD);
    event.time = le64toh(event.time);
    event.pid = (int32_t)le32toh((uint32_t)event.pid);
    event.number = (int32_t)le32toh((uint32_t)event.number);
    event.arg0 = (int32_t)le32toh((uint32_t)event.arg0);
    event.arg1 = (int32_t)le32toh((uint32_t)event.arg1);
    return event;
}

static int refill(struct merge *merge, uint32_t place, struct js_error *error)
{
    struct source *source = &merge->sources[place];
    struct sched_cpu *cpu = &merge->log->cpus.items[place];
    size_t size = merge->log->is_dump ? SCHED_DUMP_RECORD : OWN_RECORD;
    size_t n_kept = source->n_held - source->next, wanted = merge->room - n_kept;
    memmove(source->held, source->held + source->next, n_kept * sizeof *source->held);
    size_t got = fread(merge->records, 1, wanted * size, cpu->file);
    if (ferror(cpu->file))
        return error_from_errno(error, cpu->path);
    cpu->is_damaged = got % size;
    if (cpu->is_damaged && !merge->log->salvages)
        return error_set(error, EINVAL, "%s: it ends inside a record", cpu->path);
    *source = (struct source){source->held, 0, 0, n_kept + got / size, got < wanted * size};
    bool is_sorted = true;
    for (size_t i = n_kept; i < source->n_held; i++) {
        struct sched_event *event = &source->held[i];
        *event = decode(merge->log, merge->records + (i - n_kept) * size);
        event->cpu = place;
        bool is_sound = event->number >= 0 && event->number < SCHED_MAX_EVENT_NUMBERS;
        if (!is_sound && merge->log->salvages) {
            cpu->is_damaged = source->has_ended = true;
            source->n_held = i;
            break;
        }
        if (!is_sound)
            return error_set(error, EINVAL,
                             "%s: damaged, or no dump: record %" PRIu64
                             " has the event number %d, and the limit is %d" SCHED_SALVAGE_HINT,
                             cpu->path, cpu->n_events + 1, event->number,
                             SCHED_MAX_EVENT_NUMBERS - 1);
        cpu->n_events++;
        is_sorted &= !i || event[-1].time <= event->time;
    }
    for (size_t i = 0; !is_sorted && i < source->n_held; i++)
        source->held[i].serial = (uint32_t)i;
    if (!is_sorted)
        qsort(source->held, source->n_held, sizeof *source->held, by_time);
    source->n_ready = source->has_ended ? source->n_held : source->n_held / 2;
    if (cpu->is_damaged && source->n_held)
        source->held[source->n_held - 1].is_last_sound = true;
    return 0;
}

static bool is_before(struct head a, struct head b)
{
    return a.time < b.time || (a.time == b.time && a.cpu < b.cpu);
}

static void sift_down(struct merge *merge, size_t at)
{
    struct head *heap = merge->heap, moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < merge->n_heads; at = child) {
        child += child + 1 < merge->n_heads && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static int run(struct merge *merge, sched_event_fn *take, void *context, struct js_error *error)
{
    struct sched_log *log = merge->log;
    for (size_t i = merge->n_heads / 2; i--;)
        sift_down(merge, i);
    uint64_t latest = merge->n_heads ? merge->heap->time : 0;
    log->begin = log->is_dump ? latest : log->begin;
    while (merge->n_heads) {
        struct source *source = &merge->sources[merge->heap->cpu];
        const struct sched_event *event = &source->held[source->next++];
        log->n_disordered += event->time < latest;
        latest = event->time < latest ? latest : event->time;
        int result = take(context, event, error);
        if (!result && source->next == source->n_ready && !source->has_ended)
            result = refill(merge, merge->heap->cpu, error);
        if (result < 0)
            return result;
        if (source->next < source->n_ready)
            merge->heap->time = source->held[source->next].time;
        else
            *merge->heap = merge->heap[--merge->n_heads];
        sift_down(merge, 0);
    }
    log->end = log->is_dump ? latest : log->end;
    return 0;
}

int sched_merge(struct sched_log *log, sched_event_fn *take, void *context, struct js_error *error)
{
    size_t n_cpus = log->cpus.count, room = HELD_IN_ALL / n_cpus;
    room = room < FEWEST_HELD ? FEWEST_HELD : room > MOST_HELD ? MOST_HELD : room;
    struct sched_event *held = malloc(n_cpus * room * sizeof *held);
    struct merge merge = {log,
                          room,
                          calloc(n_cpus, sizeof *merge.sources),
                          calloc(n_cpus, sizeof *merge.heap),
                          0,
                          malloc(room * OWN_RECORD)};
    int result = held && merge.sources && merge.heap && merge.records ? 0 : error_no_memory(error);
    for (uint32_t i = 0; !result && i < n_cpus; i++) {
        merge.sources[i].held = held + i * room;
        result = refill(&merge, i, error);
        if (!result && merge.sources[i].n_ready)
            merge.heap[merge.n_heads++] = (struct head){merge.sources[i].held->time, i};
    }
    if (!result)
        result = run(&merge, take, context, error);
    free(held);
    free(merge.sources);
    free(merge.heap);
    free(merge.records);
    return result;
}
