#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "probes/profile/calls.h"
#include "probes/profile/events.h"

enum {
    /* A fork that ends within this time of our attaching its parent may have begun before it. */
    FORK_TIME = 20000000,
    REREAD_MAPS_AFTER = 1000000000,
};

struct profiler {
    struct events events;
    struct code code;
    struct tasks tasks;
    struct calls calls;
    uint64_t repeats; /* samples by a thread's second event */
    uint64_t threads, refused_processes;
    bool has_attached;
};

struct task_record {
    struct perf_event_header header;
    pid_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    struct perf_event_header header;
    pid_t pid, tid;
    char name[];
};

struct mapping_record {
    struct perf_event_header header;
    pid_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

static int take_sample(struct profiler *profiler, struct thread *thread, uint32_t cpu,
                       const struct perf_event_header *record)
{
    const struct stamp *stamp = record_stamp(record);
    struct sample sample;
    struct backtrace user;
    profiler->threads += !thread->events.count;
    int result = thread_counts_event(thread, cpu, stamp->event);
    profiler->repeats += result == 0;
    if (result <= 0 || !sample_parse(record, &sample))
        return result < 0 ? result : 0;
    /* The record of its mapping was lost. In the kernel, it may just be in the midst of an exec. */
    if (sample.has_registers && !sample.kernel.count &&
        !process_mapping_at(thread->process, sample.registers.slots[SLOT_PC]) &&
        stamp->time - thread->process->read_at > REREAD_MAPS_AFTER &&
        tasks_read_maps(&profiler->tasks, thread, stamp->time) < 0)
        return -ENOMEM;
    result = unwind(&profiler->code, thread, &sample, &user);
    return result < 0 ? result
                      : calls_add(&profiler->calls, &profiler->code, thread->process->name, &user,
                                  sample.kernel);
}

static int take_fork(struct profiler *profiler, const struct thread *parent,
                     const struct task_record *record)
{
    bool inherits = record_stamp(&record->header)->time > parent->watched_since;
    if (record->pid <= 0 || record->tid <= 0)
        return 0;
    struct thread *child = tasks_fork(&profiler->tasks, parent, record->pid, record->tid);
    if (!child)
        return -ENOMEM;
    child->may_have_inherited = true;
    if (inherits)
        child->watched_since = 0;
    return 0;
}

static int take_name(struct process *process, const struct name_record *record)
{
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        process->mappings.count = 0;
    if (record->tid == process->pid)
        snprintf(process->name, sizeof process->name, "%s", record->name);
    return 0;
}

static int take_mapping(struct profiler *profiler, struct process *process,
                        const struct mapping_record *record)
{
    int file = code_add_file(&profiler->code, makedev(record->major, record->minor), record->inode,
                             record->path);
    return file < 0
               ? file
               : process_map(process, (struct mapping){record->start, record->start + record->size,
                                                       record->offset, (uint32_t)file});
}

static int take_record(void *context, uint32_t cpu, const struct perf_event_header *record)
{
    struct profiler *profiler = context;
    const struct stamp *stamp = record_stamp(record);
    if (record->type == PERF_RECORD_EXIT) {
        tasks_exit(&profiler->tasks, ((const struct task_record *)record)->tid);
        return 0;
    }
    if (stamp->pid <= 0 || stamp->tid <= 0)
        return 0;
    struct thread *thread = tasks_get(&profiler->tasks, stamp->pid, stamp->tid, stamp->time);
    if (!thread)
        return -ENOMEM;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return take_sample(profiler, thread, cpu, record);
    case PERF_RECORD_FORK:
        return take_fork(profiler, thread, (const void *)record);
    case PERF_RECORD_COMM:
        return take_name(thread->process, (const void *)record);
    case PERF_RECORD_MMAP2:
        return take_mapping(profiler, thread->process, (const void *)record);
    default:
        return 0;
    }
}

int profiler_drain(struct profiler *profiler, struct js_error *error)
{
    return events_drain(&profiler->events, take_record, profiler) < 0 ? error_no_memory(error) : 0;
}

int profiler_fd(const struct profiler *profiler)
{
    return profiler->events.ready;
}

/* 1 if it is new. The rings are drained first, to learn of threads that have inherited events. */
static int attach_thread(struct profiler *profiler, struct target_thread id, struct js_error *error)
{
    struct thread *thread = tasks_find(&profiler->tasks, id.tid);
    if (thread && thread->watched_since != NOT_WATCHED)
        return 0;
    int result = events_attach(&profiler->events, id.tid, error);
    if (result < 0)
        return result == -ESRCH ? 0 : result;
    int64_t now = clock_monotonic();
    if (!(thread = tasks_get(&profiler->tasks, id.pid, id.tid, now)))
        return error_no_memory(error);
    /* Doubt ends with the second set of events, or a line of brief threads would gather more. */
    bool is_certain = profiler->events.attr.enable_on_exec || thread->may_have_inherited;
    thread->watched_since = is_certain ? 0 : now + FORK_TIME;
    result = profiler_drain(profiler, error);
    return result < 0 ? result : 1;
}

int profiler_attach(struct profiler *profiler, const struct target_thread *threads, size_t count,
                    struct js_error *error)
{
    int n_new = 0, result = profiler_drain(profiler, error);
    uint64_t n_refused = 0;
    pid_t refused = 0;
    events_sweep(&profiler->events);
    for (size_t i = 0; result >= 0 && i < count; i++) {
        result = threads[i].pid == refused ? 0 : attach_thread(profiler, threads[i], error);
        n_new += result > 0;
        if (result == -EACCES) {
            refused = threads[i].pid;
            n_refused++;
            result = 0;
        }
    }
    if (n_refused > profiler->refused_processes)
        profiler->refused_processes = n_refused;
    profiler->has_attached |= n_new > 0;
    return result < 0 ? result : refused && !profiler->has_attached ? -EACCES : n_new;
}

int profiler_open(struct profiler **out, const struct profile_options *options, bool from_exec,
                  struct js_error *error)
{
    struct profile_options settled = *options;
    settled.frequency = options->frequency ? options->frequency : PROFILE_DEFAULT_FREQUENCY;
    settled.stack_size = options->stack_size ? options->stack_size : PROFILE_DEFAULT_STACK;
    struct profiler *profiler = *out = calloc(1, sizeof *profiler);
    if (!profiler)
        return error_no_memory(error);
    profiler->tasks.code = &profiler->code;
    profiler->calls.most_nodes = PROFILE_MAX_NODES;
    int result = events_open(&profiler->events, &settled, from_exec, error);
    if (result < 0 || (result = code_open(&profiler->code, options->debug_folder, error)) < 0) {
        profiler_close(profiler);
        *out = NULL;
    }
    return result;
}

int profiler_finish(struct profiler *profiler, struct profile *profile, struct js_error *error)
{
    *profile = (struct profile){0};
    events_stop(&profiler->events);
    int result = profiler_drain(profiler, error);
    if (result < 0)
        return result;
    events_describe(&profiler->events, profile);
    double repeated = (double)profiler->repeats * profile->seconds_per_sample;
    profile->cpu_seconds = profile->cpu_seconds > repeated ? profile->cpu_seconds - repeated : 0;
    profile->threads = profiler->threads;
    profile->refused_processes = profiler->refused_processes;
    if (code_list_unreadable(&profiler->code, &profile->unreadable) < 0)
        return error_no_memory(error);
    return calls_export(&profiler->calls, &profiler->code, profile, error);
}

void profiler_close(struct profiler *profiler)
{
    if (!profiler)
        return;
    events_close(&profiler->events);
    tasks_free(&profiler->tasks);
    calls_free(&profiler->calls);
    code_close(&profiler->code);
    free(profiler);
}

void profile_free(struct profile *profile)
{
    stacks_free(&profile->stacks);
    free(profile->files.items);
    names_free(&profile->unreadable);
    arena_free(&profile->memory);
}
