/* The job of `jobstats run`, which is our parent, and that of the command and of its orphans.
 *
 * It sends two packets (see message.h) to our standard input. The first holds the job's id, and
 * names and values of facts. The second, once the command has ended, holds the user and system
 * microseconds of all that it waited for, the largest of their peaks in bytes, and more facts. If
 * it dies instead, the job ends too. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/sources/sources.h"
#include "daemon/sources/tree_memory.h"
#include "record/message.h"

/* Memory is watched between samples, or a short command's peak would go unseen: closely at first,
 * and never for more than a small part of the time. */
#define SHORTEST_PERIOD (5 * NS_PER_MS)
#define LONGEST_PERIOD (250 * NS_PER_MS)

enum {
    USER,
    SYSTEM,
    FIRST_PAGE_KIND,
    USED_MAX = FIRST_PAGE_KIND + N_PAGE_KINDS
};

static const char *const keys[] = {"user", "system", "anon", "shmem", "hugetlb", "used_max"};

struct command {
    const char *id;
    int64_t began;
    struct rec_rows *table;
    struct process_tree tree;
    struct tree_usage reaped, recorded; /* `reaped` is exact once the command has ended */
    bool has_ended;
    struct tree_memory memory;
    uint64_t recorded_peak;
    char packet[65536];
};

static struct message receive(struct command *command)
{
    ssize_t size = recv(STDIN_FILENO, command->packet, sizeof command->packet, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return (struct message){0};
    return message_open(command->packet, size > 0 ? (size_t)size : 0);
}

static void set_facts(struct source *source, const struct command *command, struct message *message)
{
    for (;;) {
        const char *name = message_get_text(message), *value = message_get_text(message);
        if (message->broken)
            return;
        source_job_fact(source, command->id, name, value);
    }
}

static int command_open(struct source *source, void *state)
{
    struct command *command = state;
    struct message message = receive(command);
    if (!message.next ||
        !(command->id = arena_strdup(source_arena(source), message_get_text(&message))))
        return source_fail(source, EINVAL, "no job was given on standard input");
    if (!(command->table = source_table(source, "job", keys, COUNT_OF(keys))))
        return -EINVAL;
    int result = process_tree_start(source, &command->tree, getppid(), source_command_pid(source));
    if (result < 0)
        return result;
    command->began = clock_steady();
    source_job_begin(source, command->id, JOB_FOUND);
    set_facts(source, command, &message);
    source_watch(source, STDIN_FILENO);
    source_poll_every(source, SHORTEST_PERIOD);
    return 0;
}

/* Returns whether the memory is changing, or -errno. */
static int read_processes(struct source *source, struct command *command)
{
    int result = process_tree_update(source, &command->tree);
    if (result < 0)
        return result;
    if (!command->has_ended)
        command->reaped = command->tree.reaped;
    return tree_memory_read(source, &command->memory, &command->tree);
}

static void end_job(struct source *source, struct command *command, struct message *message)
{
    struct tree_usage reaped = {0};
    reaped.user = message_get_number(message, UINT64_MAX);
    reaped.system = message_get_number(message, UINT64_MAX);
    tree_memory_add_reaped(&command->memory, message_get_number(message, UINT64_MAX));
    command->reaped = message->broken ? command->reaped : reaped;
    command->has_ended = true;
    set_facts(source, command, message);
    const char *bound = tree_memory_bound(&command->memory);
    if (bound)
        source_job_fact(source, command->id, "memory_bound", bound);
    source_job_end(source, command->id);
    source_watch(source, -1);
    source_poll_every(source, 0);
}

static int command_poll(struct source *source, void *state)
{
    struct command *command = state;
    if (command->has_ended)
        return 0;
    struct message message = receive(command);
    int64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    int result = read_processes(source, command);
    if (message.next) {
        end_job(source, command, &message);
        return 0;
    }
    if (result < 0)
        return result;
    int64_t idle = IDLE_PER_CPU_TIME * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    int64_t period = SHORTEST_PERIOD + (clock_steady() - command->began) / 50;
    period = period < LONGEST_PERIOD ? period : LONGEST_PERIOD;
    source_poll_every(source, idle > period ? idle : period);

    tree_memory_divide(source, &command->memory, &command->tree, result);
    if (command->memory.used > command->recorded_peak + command->recorded_peak / 50)
        source_ask_sample(source);
    return 0;
}

static uint64_t at_least(uint64_t *recorded, uint64_t value)
{
    return *recorded = value > *recorded ? value : *recorded;
}

static int command_read(struct source *source, void *state)
{
    struct command *command = state;
    struct rec_row row;
    int result = read_processes(source, command);
    if (result < 0)
        return result;
    if (!source_row(source, command->table, command->id, &row))
        return 0;
    struct tree_usage reaped = command->reaped, living = command->tree.living;
    rec_row_set(row, USER, at_least(&command->recorded.user, reaped.user + living.user));
    rec_row_set(row, SYSTEM, at_least(&command->recorded.system, reaped.system + living.system));
    for (size_t kind = 0; kind < N_PAGE_KINDS; kind++)
        rec_row_set(row, FIRST_PAGE_KIND + kind, command->memory.now[kind]);
    rec_row_set(row, USED_MAX, command->memory.used_max);
    command->memory.used_max = 0;
    at_least(&command->recorded_peak, command->memory.used);
    source_job_pids(source, command->id, command->tree.pids.items, command->tree.pids.count);
    return 0;
}

static void command_close(struct source *source, void *state)
{
    (void)source;
    process_tree_free(&((struct command *)state)->tree);
}

const struct source_class command_source = {
    .name = "command",
    .about = "the processes of `jobstats run`; for it alone",
    .state_size = sizeof(struct command),
    .may_block = true,
    .finds_jobs = true,
    .open = command_open,
    .read = command_read,
    .poll = command_poll,
    .close = command_close,
};
