#include "probes/profile/tasks.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probes/target/proc.h"

#define REREAD_PERF_MAP_AFTER (100 * NS_PER_MS)

struct event_use {
    uint32_t cpu;
    uint64_t event;
};

/* The index of the first mapping that ends after the address. */
static size_t first_past(const struct process *process, uint64_t address)
{
    size_t first = 0;
    for (size_t left = process->mappings.count; left;) {
        size_t half = left / 2;
        bool is_before = process->mappings.items[first + half].end <= address;
        first += is_before ? half + 1 : 0;
        left = is_before ? left - half - 1 : half;
    }
    return first;
}

const struct mapping *process_mapping_at(const struct process *process, uint64_t address)
{
    size_t at = first_past(process, address);
    return at < process->mappings.count && process->mappings.items[at].start <= address
               ? &process->mappings.items[at]
               : NULL;
}

int process_map(struct process *process, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return 0;
    if (process->mappings.count >= TASKS_MAX_MAPPINGS)
        process->mappings.count = 0;
    size_t count = process->mappings.count;
    if (!ARRAY_RESERVE(process->mappings, count + 2))
        return -ENOMEM;
    struct mapping *items = process->mappings.items, pieces[3];
    size_t first = first_past(process, mapping.start), past = first, n_pieces = 0;
    while (past < count && items[past].start < mapping.end)
        past++;
    if (first < past && items[first].start < mapping.start) {
        pieces[n_pieces] = items[first];
        pieces[n_pieces++].end = mapping.start;
    }
    pieces[n_pieces++] = mapping;
    if (first < past && items[past - 1].end > mapping.end) {
        struct mapping rest = items[past - 1];
        rest.offset += mapping.end - rest.start;
        rest.start = mapping.end;
        pieces[n_pieces++] = rest;
    }
    memmove(items + first + n_pieces, items + past, (count - past) * sizeof *items);
    memcpy(items + first, pieces, n_pieces * sizeof *items);
    process->mappings.count = count - (past - first) + n_pieces;
    return 0;
}

static uint64_t take_number(char **at, int base)
{
    uint64_t number = strtoull(*at, at, base);
    *at += **at != '\0';
    return number;
}

/* 7f2c4a226000-7f2c4a37b000 r-xp 00026000 fe:00 1835053        /usr/lib/libc.so.6 */
static int parse_mapping(struct process *process, struct code *code, char *at)
{
    struct mapping mapping;
    mapping.start = take_number(&at, 16);
    mapping.end = take_number(&at, 16);
    if (strnlen(at, 4) < 4 || at[2] != 'x')
        return 0;
    at += 4;
    mapping.offset = take_number(&at, 16);
    unsigned major = (unsigned)take_number(&at, 16), minor = (unsigned)take_number(&at, 16);
    uint64_t inode = take_number(&at, 10);
    int file = code_add_file(code, makedev(major, minor), inode, at + strspn(at, " "));
    mapping.file = (uint32_t)file;
    return file < 0 ? file : process_map(process, mapping);
}

int process_parse_maps(struct process *process, struct code *code, const char *text)
{
    char line[PATH_MAX + 128];
    int result = 0;
    for (const char *end; !result && *text; text = end + (*end == '\n')) {
        end = strchrnul(text, '\n');
        if ((size_t)(end - text) >= sizeof line)
            continue;
        *(char *)mempcpy(line, text, (size_t)(end - text)) = '\0';
        result = parse_mapping(process, code, line);
    }
    return result;
}

/* Through the thread, since the main one may have ended. */
int tasks_read_maps(struct tasks *tasks, const struct thread *thread, int64_t now)
{
    struct process *process = thread->process;
    struct bytes text = {0};
    process->read_at = now;
    if (proc_read(&text, "/proc/%d/comm", (int)process->pid) == 0 && text.size)
        snprintf(process->name, sizeof process->name, "%.*s", (int)text.size - 1, text.data);
    int result = proc_read(&text, "/proc/%d/maps", (int)thread->tid);
    if (!result)
        result = process_parse_maps(process, tasks->code, text.data);
    free(text.data);
    return result == -ENOMEM ? result : 0;
}

struct thread *tasks_find(const struct tasks *tasks, pid_t tid)
{
    return lookup_get_pointer(&tasks->threads, (uint32_t)tid, 0);
}

void process_forget_program(struct process *process)
{
    symbols_free(&process->generated);
    process->mappings.count = 0;
    process->map_size = 0;
    process->has_sought_rank = false;
}

/* A compiler adds to the file as it goes, so an address that is missing may be there by now. */
int thread_name_generated(const struct thread *thread, uint64_t address, const char **name)
{
    struct process *process = thread->process;
    struct bytes text = {0};
    struct stat status;
    if ((*name = symbols_find(&process->generated, address)) ||
        clock_monotonic() - process->map_read_at < REREAD_PERF_MAP_AFTER)
        return 0;
    int fd = elf_open_perf_map(thread->tid), result = 0;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size != process->map_size &&
        proc_read(&text, "/proc/self/fd/%d", fd) == 0) {
        process->map_size = status.st_size;
        symbols_free(&process->generated);
        result = symbols_parse_perf_map(&process->generated, text.data);
        *name = result < 0 ? NULL : symbols_find(&process->generated, address);
    }
    if (fd >= 0)
        close(fd);
    free(text.data);
    process->map_read_at = clock_monotonic();
    return result;
}

/* Under mpirun, Slurm's number is that of the launcher's own task. */
int32_t thread_rank(const struct thread *thread)
{
    static const char *const names[] = {
        "OMPI_COMM_WORLD_RANK=", "PMIX_RANK=", "PMI_RANK=", "SLURM_PROCID="};
    struct process *process = thread->process;
    struct bytes text = {0};
    if (!process->has_sought_rank && proc_read(&text, "/proc/%d/environ", (int)thread->tid) == 0 &&
        text.size) {
        process->has_sought_rank = true;
        process->rank = -1;
    }
    for (size_t i = 0; process->rank < 0 && i < COUNT_OF(names); i++) {
        uint64_t rank;
        for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
            if (text_starts(text.data + at, names[i]) &&
                text_to_u64(text.data + at + strlen(names[i]), &rank) && rank <= INT32_MAX)
                process->rank = (int32_t)rank;
    }
    free(text.data);
    return process->rank;
}

static void free_process(struct process *process)
{
    if (process) {
        free(process->mappings.items);
        symbols_free(&process->generated);
    }
    free(process);
}

static void free_thread(struct thread *thread)
{
    if (thread)
        free(thread->events.items);
    free(thread);
}

void tasks_exit(struct tasks *tasks, pid_t tid)
{
    struct thread *thread = tasks_find(tasks, tid);
    if (!thread)
        return;
    lookup_remove(&tasks->threads, (uint32_t)tid, 0);
    if (--thread->process->n_threads == 0) {
        lookup_remove(&tasks->processes, (uint32_t)thread->process->pid, 0);
        free_process(thread->process);
    }
    free_thread(thread);
}

static struct process *get_process(struct tasks *tasks, pid_t pid)
{
    struct process *process = lookup_get_pointer(&tasks->processes, (uint32_t)pid, 0);
    if (process || !(process = calloc(1, sizeof *process)))
        return process;
    process->pid = pid;
    process->rank = -1;
    if (lookup_put_pointer(&tasks->processes, (uint32_t)pid, 0, process))
        return process;
    free(process);
    return NULL;
}

static struct thread *get_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
    struct thread *thread = tasks_find(tasks, tid);
    if (thread && thread->process->pid == pid)
        return thread;
    tasks_exit(tasks, tid); /* the id is in use again, and the record of its end was lost */
    struct process *process = get_process(tasks, pid);
    if (!process || !(thread = malloc(sizeof *thread)))
        return NULL;
    *thread = (struct thread){.tid = tid, .process = process, .watched_since = NOT_WATCHED};
    if (!lookup_put_pointer(&tasks->threads, (uint32_t)tid, 0, thread)) {
        free(thread);
        return NULL;
    }
    process->n_threads++;
    return thread;
}

struct thread *tasks_get(struct tasks *tasks, pid_t pid, pid_t tid, int64_t now)
{
    struct thread *thread = get_thread(tasks, pid, tid);
    return thread && !thread->process->read_at && tasks_read_maps(tasks, thread, now) < 0 ? NULL
                                                                                          : thread;
}

struct thread *tasks_fork(struct tasks *tasks, const struct thread *parent, pid_t pid, pid_t tid)
{
    const struct process *from = parent->process;
    struct thread *thread = get_thread(tasks, pid, tid);
    if (!thread || thread->process == from)
        return thread;
    struct process *to = thread->process;
    if (!ARRAY_RESERVE(to->mappings, from->mappings.count + 1))
        return NULL;
    for (size_t i = 0; i < from->mappings.count; i++)
        to->mappings.items[i] = from->mappings.items[i];
    to->mappings.count = from->mappings.count;
    to->read_at = from->read_at;
    to->rank = from->rank; /* in case it ends before we can ask */
    memcpy(to->name, from->name, sizeof to->name);
    return thread;
}

void tasks_free(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->threads.entries.count; i++)
        free_thread(tasks->threads.entries.items[i].pointer);
    for (size_t i = 0; i < tasks->processes.entries.count; i++)
        free_process(tasks->processes.entries.items[i].pointer);
    lookup_free(&tasks->threads);
    lookup_free(&tasks->processes);
}

int thread_counts_event(struct thread *thread, uint32_t cpu, uint64_t event)
{
    for (size_t i = 0; i < thread->events.count; i++)
        if (thread->events.items[i].cpu == cpu)
            return thread->events.items[i].event == event;
    return ARRAY_PUSH(thread->events, (struct event_use){cpu, event}) ? 1 : -ENOMEM;
}
