/* A lane for each CPU, with what ran there; and one for each of the job's threads. */
#include <inttypes.h>

#include "probes/sched/report.h"
#include "render/format/trace_events.h"

/* Above any pid, since viewers take lanes with one number for one thread. */
enum {
    CPUS = 5000000,
    THREADS,
    FIRST_CPU_LANE = 6000000
};

static uint64_t since_begin(const struct sched_log *log, uint64_t time)
{
    return time > log->begin ? time - log->begin : 0;
}

void sched_trace_start(struct json *json, const struct sched_log *log)
{
    json_open(json, NULL, '{');
    json_open(json, "traceEvents", '[');
    trace_name_process(json, CPUS, "CPUs");
    trace_name_process(json, THREADS, "Threads");
    for (size_t i = 0; i < log->cpus.count; i++) {
        char name[16];
        snprintf(name, sizeof name, "CPU %" PRIu32, log->cpus.items[i].number);
        trace_name_thread(json, CPUS, FIRST_CPU_LANE + log->cpus.items[i].number, name);
    }
}

void sched_trace_span(struct json *json, const struct sched_log *log, const struct sched_span *span)
{
    const struct sched_thread *thread = span->thread;
    uint64_t time = since_begin(log, span->begin), duration = span->end - span->begin;
    if (span->state == THREAD_RUNNING) {
        char number[16];
        snprintf(number, sizeof number, "%" PRId32, thread->tid);
        trace_open_event(json, "X", thread->name ? log->names.list.items[thread->name] : number,
                         (struct trace_place){CPUS, FIRST_CPU_LANE + span->cpu, time}, duration);
        json_text(json, "tid", number);
        json_bool(json, "job", thread->is_member);
        trace_close_event(json);
    }
    if (!thread->is_member || thread->tid < 0)
        return;
    trace_open_event(json, "X", span->state == THREAD_RUNNING ? "running" : "waiting",
                     (struct trace_place){THREADS, (uint64_t)thread->tid, time}, duration);
    json_count(json, "cpu", span->cpu);
    trace_close_event(json);
}

void sched_trace_event(struct json *json, const struct sched_replay *replay,
                       const struct sched_event *event)
{
    const struct sched_log *log = replay->log;
    const struct sched_thread *thread = replay->subject;
    enum sched_kind kind = log->kinds[event->number];
    struct trace_place place = {CPUS, FIRST_CPU_LANE + log->cpus.items[event->cpu].number,
                                since_begin(log, event->time)};
    if (kind != EVENT_LOST) {
        if (!thread || !thread->is_member || thread->tid < 0 ||
            (kind != EVENT_MIGRATE && kind != EVENT_FORK && kind != EVENT_EXEC &&
             kind != EVENT_EXIT))
            return;
        place = (struct trace_place){THREADS, (uint64_t)thread->tid, place.nanoseconds};
    }
    trace_open_event(json, "i", log->event_names[event->number], place, 0);
    if (kind == EVENT_EXEC)
        json_text(json, "name", log->names.list.items[thread->name]);
    else if (kind != EVENT_EXIT)
        json_number(json,
                    kind == EVENT_LOST   ? "count"
                    : kind == EVENT_FORK ? "parent"
                                         : "from",
                    event->arg0);
    if (kind == EVENT_MIGRATE)
        json_number(json, "to", event->arg1);
    trace_close_event(json);
}

void sched_trace_finish(struct json *json, const struct sched_replay *replay)
{
    for (size_t i = 0; i < replay->threads.count; i++) {
        const struct sched_thread *thread = &replay->threads.items[i];
        if (thread->name && thread->tid > 0)
            trace_name_thread(json, THREADS, (uint64_t)thread->tid,
                              replay->log->names.list.items[thread->name]);
    }
    json_close(json, ']');
    json_open(json, "otherData", '{');
    sched_json_quality(json, replay);
    json_close(json, '}');
    json_close(json, '}');
}
