#include "probes/sched/record.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "probes/sched/cpu_recorder.h"

#define FIRST_PID_NAMESPACE 0xeffffffc /* the kernel fixes its inode */

enum {
    LARGEST_BUFFER = 4 << 20,
    SMALLEST_BUFFER = 256 << 10, /* which fits what an ordinary user may lock */
    ALL_BUFFERS = 256 << 20,
    DRAIN_EVERY_MS = 100,
    LIST_EVERY_NS = 1000000000,
    FIELDS_FROM_STATE_TO_CPU = 36
};

struct recording {
    struct sched_log *log;
    struct target *target;
    struct tracepoint tracepoints[N_TRACEPOINTS];
    struct cpu_recorder *recorders;
    struct pollfd *fds;
    struct target_threads threads;
    struct lookup listed;
    struct bytes text;
};

static int add_cpus(struct sched_log *log, struct js_error *error)
{
    struct cpulist online;
    int result = perf_online_cpus(&online, error);
    for (uint32_t number = 0; !result && number < CPULIST_MAX; number++) {
        if (!cpulist_has(&online, number))
            continue;
        struct sched_cpu cpu = {
            .number = number,
            .path = arena_printf(&log->memory, "the temporary file of CPU %u", number)};
        if (!cpu.path || !ARRAY_PUSH(log->cpus, cpu))
            return error_no_memory(error);
        result = sched_open_scratch(NULL, &log->cpus.items[log->cpus.count - 1].file, error);
    }
    return result;
}

static void close_recorders(struct recording *recording)
{
    for (size_t i = 0; recording->recorders && i < recording->log->cpus.count; i++)
        cpu_recorder_close(&recording->recorders[i]);
}

static int open_recorders(struct recording *recording, size_t buffer, struct js_error *error)
{
    int result = 0;
    for (size_t i = 0; !result && i < recording->log->cpus.count; i++) {
        struct cpu_recorder *recorder = &recording->recorders[i];
        *recorder = (struct cpu_recorder){.log = recording->log,
                                          .cpu = &recording->log->cpus.items[i],
                                          .tracepoints = recording->tracepoints};
        result = cpu_recorder_open(recorder, buffer, error);
        recording->fds[i] = (struct pollfd){.fd = recorder->ring.fd, .events = POLLIN};
    }
    return result;
}

static int prepare(struct recording *recording, size_t buffer, struct js_error *error)
{
    struct sched_log *log = recording->log;
    struct stat status;
    log->translates =
        stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE;
    int result = tracepoints_read(recording->tracepoints, error);
    if (result < 0 || (result = add_cpus(log, error)) < 0)
        return result;
    recording->recorders = calloc(log->cpus.count + 1, sizeof *recording->recorders);
    recording->fds = calloc(log->cpus.count + 1, sizeof *recording->fds);
    if (!recording->recorders || !recording->fds)
        return error_no_memory(error);
    size_t chosen = LARGEST_BUFFER;
    while (chosen > SMALLEST_BUFFER && chosen * log->cpus.count > ALL_BUFFERS)
        chosen /= 2;
    result = open_recorders(recording, buffer ? buffer : chosen, error);
    if (result != -EPERM || buffer)
        return result;
    close_recorders(recording);
    return open_recorders(recording, SMALLEST_BUFFER, error);
}

/* 77 (solver) R 1 77 ..., where the 39th field is the CPU. */
static int add_member(struct recording *recording, struct target_thread thread, bool is_first,
                      struct js_error *error)
{
    struct sched_member member = {.tid = thread.tid, .runnable_on = -1};
    char *open = NULL, *close = NULL;
    if (proc_read(&recording->text, "/proc/%d/task/%d/stat", thread.pid, thread.tid) == 0 &&
        (open = strchr(recording->text.data, '(')) && (close = strrchr(open, ')')) && close[1]) {
        *close = '\0';
        ssize_t name = sched_log_name(recording->log, open + 1, error);
        if (name < 0)
            return (int)name;
        member.name = (uint32_t)name;
        const char *field = close + 1;
        for (int i = 0; field && i < FIELDS_FROM_STATE_TO_CPU; i++)
            field = strchr(field + 1, ' ');
        if (is_first && field && close[2] == 'R')
            member.runnable_on = (int32_t)strtol(field, NULL, 10);
    }
    uint32_t *process = lookup_place(&recording->log->processes, (uint32_t)thread.tid, 0);
    if (process)
        *process = (uint32_t)thread.pid;
    return process && ARRAY_PUSH(recording->log->members, member) ? 0 : error_no_memory(error);
}

/* Forks show the target's children, but not a step that the scheduler moves into a job. */
static int list_members(struct recording *recording, bool is_first, struct js_error *error)
{
    int result = target_threads(recording->target, &recording->threads, error);
    for (size_t i = 0; !result && i < recording->threads.list.count; i++) {
        struct target_thread thread = recording->threads.list.items[i];
        uint32_t *times = lookup_place(&recording->listed, (uint32_t)thread.tid, 0);
        if (!times)
            return error_no_memory(error);
        if (!(*times)++)
            result = add_member(recording, thread, is_first, error);
    }
    return result;
}

static int switch_all(struct recording *recording, bool on, struct js_error *error)
{
    int result = 0;
    for (size_t i = 0; !result && i < recording->log->cpus.count; i++)
        result = cpu_recorder_switch(&recording->recorders[i], on, error);
    return result;
}

static int follow(struct recording *recording, uint64_t most_bytes, struct js_error *error)
{
    struct sched_log *log = recording->log;
    struct target *target = recording->target;
    int result = 0;
    for (int64_t listed = target->began;
         !result && !log->was_cut_short &&
         target_wait(target, recording->fds, log->cpus.count, DRAIN_EVERY_MS);) {
        uint64_t bytes = 0;
        for (size_t i = 0; !result && i < log->cpus.count; i++) {
            result = cpu_recorder_drain(&recording->recorders[i], error);
            bytes += recording->recorders[i].bytes;
        }
        log->was_cut_short = bytes >= most_bytes;
        if (!result && target->options.job && target->ended - listed >= LIST_EVERY_NS) {
            listed = target->ended;
            result = list_members(recording, false, error);
        }
    }
    return result;
}

/* States are read while events are being recorded, so that no change can fall between. */
static int record_window(struct recording *recording, uint64_t most_bytes, struct js_error *error)
{
    struct sched_log *log = recording->log;
    int result = switch_all(recording, true, error);
    log->begin = (uint64_t)clock_monotonic();
    log->end = UINT64_MAX;
    if (result < 0 || (result = list_members(recording, true, error)) < 0)
        return result;
    target_begin(recording->target);
    result = follow(recording, most_bytes, error);
    log->end = (uint64_t)clock_monotonic();
    if (!result)
        result = switch_all(recording, false, error);
    if (!result && recording->target->options.job)
        result = list_members(recording, false, error);
    for (size_t i = 0; !result && i < log->cpus.count; i++)
        result = cpu_recorder_finish(&recording->recorders[i], error);
    return result;
}

int sched_record(struct sched_log *log, struct target *target, struct sched_sizes sizes,
                 struct js_error *error)
{
    struct recording recording = {.log = log, .target = target};
    int result = prepare(&recording, sizes.buffer, error);
    if (!result && target_await_window(target))
        result = record_window(&recording, sizes.files, error);
    if (!result)
        result = target_failure(target, error);
    close_recorders(&recording);
    free(recording.recorders);
    free(recording.fds);
    free(recording.threads.list.items);
    free(recording.text.data);
    lookup_free(&recording.listed);
    return result;
}
