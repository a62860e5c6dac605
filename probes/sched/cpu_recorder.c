#include "probes/sched/cpu_recorder.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "probes/target/proc.h"

enum {
    TICK_PERIOD_NS = 40000000,
    LONGEST_RECORD = 8192, /* that the kernel allows a tracepoint */
    SLEEP_STATES = 0xff    /* the bit above them marks a preemption */
};

struct sample {
    struct perf_event_header header;
    int32_t pid, tid; /* in our namespace: 0 if outside it, and -1 once it has been reaped */
    uint64_t time;
    uint32_t size; /* a tick ends before this */
    char data[];
};

static int open_event(const struct cpu_recorder *recorder, struct perf_event_attr attr,
                      struct js_error *error)
{
    attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.disabled = attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    int fd = perf_open(&attr, -1, (int)recorder->cpu->number);
    return fd < 0 ? perf_explain(fd, "trace the scheduler", -1, error) : fd;
}

int cpu_recorder_open(struct cpu_recorder *recorder, size_t buffer, struct js_error *error)
{
    int fd = open_event(recorder,
                        (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                 .config = PERF_COUNT_SW_CPU_CLOCK,
                                                 .sample_period = TICK_PERIOD_NS,
                                                 .watermark = 1,
                                                 .wakeup_watermark = (uint32_t)(buffer / 4)},
                        error);
    int result = fd < 0 ? fd : ring_open(&recorder->ring, fd, buffer, error);
    while (!result && recorder->n_fds < N_TRACEPOINTS) {
        fd =
            open_event(recorder,
                       (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT,
                                                .config = recorder->tracepoints[recorder->n_fds].id,
                                                .sample_period = 1,
                                                .sample_type = PERF_SAMPLE_RAW},
                       error);
        if (fd < 0)
            return fd;
        recorder->fds[recorder->n_fds++] = fd;
        if ((result = ring_attach(&recorder->ring, fd)) < 0)
            perf_explain(result, "share a buffer between tracepoints", -1, error);
    }
    return result;
}

void cpu_recorder_close(struct cpu_recorder *recorder)
{
    while (recorder->n_fds)
        close(recorder->fds[--recorder->n_fds]);
    ring_close(&recorder->ring);
}

int cpu_recorder_switch(struct cpu_recorder *recorder, bool on, struct js_error *error)
{
    for (size_t i = 0; i <= recorder->n_fds; i++)
        if (ioctl(i < recorder->n_fds ? recorder->fds[i] : recorder->ring.fd,
                  on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
            return error_from_errno(error, "cannot start or stop a tracepoint");
    return 0;
}

static int append(struct cpu_recorder *recorder, struct sched_event event, struct js_error *error)
{
    recorder->last_time = event.time;
    recorder->bytes += offsetof(struct sched_event, cpu);
    return fwrite_unlocked(&event, offsetof(struct sched_event, cpu), 1, recorder->cpu->file)
               ? 0
               : error_from_errno(error, recorder->cpu->path);
}

static int append_loss(struct cpu_recorder *recorder, uint64_t count, struct js_error *error)
{
    uint64_t time = recorder->last_time ? recorder->last_time : recorder->log->begin;
    recorder->lost_in_ring += count;
    recorder->knows_current = false;
    return append(recorder,
                  (struct sched_event){.time = time,
                                       .number = EVENT_LOST,
                                       .arg0 = count < INT32_MAX ? (int32_t)count : INT32_MAX},
                  error);
}

static bool remember(struct lookup *lookup, int32_t key, int32_t value)
{
    uint32_t *place = lookup_place(lookup, (uint32_t)key, 0);
    if (place)
        *place = (uint32_t)value;
    return place;
}

/* A thread that has a core to itself may never switch, so only a tick shows it. */
static int take_tick(struct cpu_recorder *recorder, const struct sample *sample,
                     struct js_error *error)
{
    if (recorder->knows_current || sample->tid < recorder->log->translates)
        return 0;
    recorder->knows_current = true;
    struct bytes text = {0};
    ssize_t name = 0;
    if (sample->tid && proc_read(&text, "/proc/%d/comm", sample->tid) == 0 && text.size) {
        text.data[text.size - 1] = '\0';
        name = sched_log_name(recorder->log, text.data, error);
    }
    free(text.data);
    return name < 0 ? (int)name
                    : append(recorder,
                             (struct sched_event){.time = sample->time,
                                                  .pid = sample->tid,
                                                  .number = EVENT_TICK,
                                                  .name = (uint32_t)name},
                             error);
}

/* RecordSchedLog's events are kept to, so that one analysis, and its users' scripts, serve both. */
static int take_hit(struct cpu_recorder *recorder, uint64_t time, const struct tracepoint_hit *hit,
                    struct js_error *error)
{
    ssize_t name = sched_log_name(recorder->log, hit->name, error);
    ssize_t next_name = *hit->next_name ? sched_log_name(recorder->log, hit->next_name, error) : 0;
    if (name < 0 || next_name < 0)
        return (int)(name < 0 ? name : next_name);
    struct sched_event event = {time,
                                hit->numbers[FIELD_PID],
                                (int32_t)hit->kind,
                                hit->numbers[FIELD_ARG0],
                                hit->numbers[FIELD_ARG1],
                                (uint32_t)name,
                                .next_name = (uint32_t)next_name};
    int result = 0;
    if (hit->kind == EVENT_EXEC) {
        uint32_t halves[2];
        memcpy(halves, hit->name, sizeof halves);
        event.arg0 = (int32_t)le32toh(halves[0]);
        event.arg1 = (int32_t)le32toh(halves[1]);
    } else if (hit->kind == EVENT_SWITCH) {
        int32_t state = event.arg1 & SLEEP_STATES;
        recorder->knows_current = true;
        event.arg1 = 0;
        if (state)
            result = append(
                recorder,
                (struct sched_event){time, event.pid, EVENT_BLOCK, state, .name = event.name},
                error);
    }
    return result < 0 ? result : append(recorder, event, error);
}

static int take_sample(struct cpu_recorder *recorder, const struct sample *sample,
                       struct js_error *error)
{
    struct sched_log *log = recorder->log;
    struct tracepoint_hit hit;
    bool is_tick = sample->header.size < sizeof *sample;
    if (!is_tick && (sample->size > sample->header.size - offsetof(struct sample, data) ||
                     !tracepoints_decode(recorder->tracepoints, sample->data, sample->size, &hit)))
        return error_set(error, EPROTO, "CPU %u gave an event that does not fit its format",
                         recorder->cpu->number);
    recorder->n_hits += !is_tick;
    if (sample->tid > 0 && sample->pid > 0 &&
        (!remember(&log->processes, sample->tid, sample->pid) ||
         (log->translates && !is_tick &&
          !remember(&log->local_ids, hit.numbers[FIELD_CURRENT], sample->tid))))
        return error_no_memory(error);
    if (sample->time < log->begin || sample->time > log->end)
        return 0;
    return is_tick ? take_tick(recorder, sample, error)
                   : take_hit(recorder, sample->time, &hit, error);
}

int cpu_recorder_drain(struct cpu_recorder *recorder, struct js_error *error)
{
    struct ring *ring = &recorder->ring;
    int result = 0;
    ring_refresh(ring);
    recorder->may_have_filled |= ring->head - recorder->earlier_tail + LONGEST_RECORD > ring->size;
    recorder->earlier_tail = ring->tail;
    for (const struct perf_event_header *record; !result && (record = ring_peek(ring));
         ring_pop(ring)) {
        if (ring->lost > recorder->lost_in_ring)
            result = append_loss(recorder, ring->lost - recorder->lost_in_ring, error);
        if (!result && record->type == PERF_RECORD_SAMPLE)
            result = take_sample(recorder, (const void *)record, error);
    }
    return result;
}

/* The ring tells of a loss only with the next event that fits, and there may be none. The events'
 * own counts miss nothing; but they can also count a hit that comes as they are switched off. */
int cpu_recorder_finish(struct cpu_recorder *recorder, struct js_error *error)
{
    struct sched_cpu *cpu = recorder->cpu;
    int result = cpu_recorder_drain(recorder, error);
    uint64_t n_hits = 0;
    for (size_t i = 0; !result && i < recorder->n_fds; i++) {
        uint64_t count;
        if (read(recorder->fds[i], &count, sizeof count) != sizeof count)
            return error_set(error, EIO, "cannot count the events of CPU %u", cpu->number);
        n_hits += count;
    }
    cpu->knows_loss = true;
    cpu->lost =
        recorder->may_have_filled && n_hits > recorder->n_hits ? n_hits - recorder->n_hits : 0;
    if (!result && cpu->lost > recorder->lost_in_ring)
        result = append_loss(recorder, cpu->lost - recorder->lost_in_ring, error);
    cpu->lost = recorder->lost_in_ring;
    if (!result && (fflush(cpu->file) != 0 || fseek(cpu->file, 0, SEEK_SET) < 0))
        result = error_from_errno(error, cpu->path);
    return result;
}
