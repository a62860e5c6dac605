#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "probes/profile/calls.h"
#include "probes/profile/events.h"
#include "probes/profile/python.h"

enum {
    /* A fork that ends within this time of our attaching its parent may have begun before it. */
    FORK_TIME = 20000000,
    REREAD_MAPS_AFTER = 1000000000,
    LONGEST_WAIT_MS = 100,
    SHORTEST_WAIT_MS = 20,
    EXPECT_PYTHON_FOR = 1000000000,
};

struct profiler {
    struct events events;
    struct code code;
    struct tasks tasks;
    struct calls calls;
    struct pythons pythons;
    struct profile_options options;
    int64_t hurry_until;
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

/* NULL if the profile is not split. */
static const char *name_part(enum profile_split split, const struct thread *thread, char *out,
                             size_t size)
{
    const struct process *process = thread->process;
    int32_t rank = split == PROFILE_BY_RANK ? thread_rank(thread) : -1;
    if (split == PROFILE_BY_THREAD)
        snprintf(out, size, "thread %d", (int)thread->tid);
    else if (split == PROFILE_BY_PROCESS)
        snprintf(out, size, "process %d", (int)process->pid);
    else if (split == PROFILE_BY_RANK)
        snprintf(out, size, rank < 0 ? "no rank" : "rank %d", (int)rank);
    return split == PROFILE_WHOLE ? NULL : out;
}

/* On a full node we would else get a CPU only when the thread's turn ends, or it goes to sleep.
 * Linux heeds this from 6.12, and before 6.6 it did not make a waking process wait. */
static void ask_for_short_turns(void)
{
    enum {
        RESET_ON_FORK = 1,
        SHORTEST_TURN = 100000
    };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } own = {0};
    if (syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) < 0 || own.policy || own.nice < 0)
        return;
    own.flags = RESET_ON_FORK;
    own.runtime = SHORTEST_TURN;
    syscall(SYS_sched_setattr, 0, &own, 0);
}

static int add_python(struct profiler *profiler, struct thread *thread, const struct sample *sample,
                      int64_t time, struct backtrace *user)
{
    if (user->python_loop && profiler->hurry_until != INT64_MAX) {
        profiler->hurry_until = INT64_MAX;
        ask_for_short_turns();
    }
    return pythons_add_frames(&profiler->pythons, &profiler->code, thread, sample,
                              clock_monotonic() - time, user);
}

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
    if (!result && !profiler->options.no_python)
        result = add_python(profiler, thread, &sample, stamp->time, &user);
    char part[32];
    return result < 0 ? result
                      : calls_add(&profiler->calls, &profiler->code,
                                  name_part(profiler->options.split, thread, part, sizeof part),
                                  thread->process->name, &user, sample.kernel);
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

static int take_name(struct thread *thread, const struct name_record *record)
{
    struct process *process = thread->process;
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        process_forget_program(process);
        thread->python_loop = thread->python_state = 0;
    }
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
        return take_name(thread, (const void *)record);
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

/* Python's frames must be read at once. Other samples can wait, which disturbs a full node less. */
int profiler_fd(const struct profiler *profiler, int *milliseconds)
{
    int64_t safe = profiler->events.fill_time / 4 / NS_PER_MS;
    bool hurries = safe < SHORTEST_WAIT_MS || clock_monotonic() < profiler->hurry_until;
    *milliseconds = hurries || safe > LONGEST_WAIT_MS ? LONGEST_WAIT_MS : (int)safe;
    return hurries ? profiler->events.ready : -1;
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
    if (n_new && !profiler->options.no_python && profiler->hurry_until != INT64_MAX)
        profiler->hurry_until = clock_monotonic() + EXPECT_PYTHON_FOR;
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
    profiler->options = settled;
    profiler->code.wants_lines = options->lines;
    profiler->code.hides_python = !options->no_python;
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
    profile->split = profiler->options.split;
    profile->wanted_lines = profiler->options.lines;
    profile->python = profiler->pythons.outcome;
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
    pythons_free(&profiler->pythons);
    code_close(&profiler->code);
    free(profiler);
}

void profile_free(struct profile *profile)
{
    stacks_free(&profile->stacks);
    free(profile->files.items);
    free(profile->places.items);
    names_free(&profile->unreadable);
    arena_free(&profile->memory);
}
