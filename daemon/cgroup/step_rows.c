#include "daemon/cgroup/step_rows.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

/* After so many steps of one job, only a long one gets rows of its own. */
#define MOST_SHORT_STEPS 1000
#define LONG_STEP (600 * NS_PER_SECOND)

/* Microseconds of CPU time. An mpirun that is a script also starts the likes of uname. */
#define LEAST_OF_A_LAUNCHED_RANK 50000

enum {
    PROGRAMS_OF_A_STEP = 3
};

struct part_column {
    const char *name;
    enum part_key key;
};

static const struct part_column step_columns[] = {
    {"user", PART_USER},
    {"system", PART_SYSTEM},
    {"used_max", PART_USED_MAX},
    {"shmem", PART_SHMEM},
    {"oom_kills", PART_OOM_KILLS},
    {"cpu_wait", PART_CPU_WAIT},
    {"io_wait", PART_IO_WAIT},
    {"processes", PART_PROCESSES},
    {"threads", PART_THREADS},
    {"busy_threads", PART_BUSY_THREADS},
    {"cpus", PART_CPUS},
    {"thread_cpus", PART_THREAD_CPUS},
    {"read_chars", PART_READ_CHARS},
    {"write_chars", PART_WRITE_CHARS},
    {"read_calls", PART_READ_CALLS},
    {"write_calls", PART_WRITE_CALLS},
    {"age", PART_AGE},
    {"ended", PART_ENDED},
    {"unseen", PART_UNSEEN},
    {"steps", PART_STEPS},
};

static const struct part_column rank_columns[] = {
    {"cpu_time", PART_CPU_TIME},
    {"cpu_wait", PART_CPU_WAIT},
    {"io_wait", PART_IO_WAIT},
    {"threads", PART_THREADS},
    {"busy_threads", PART_BUSY_THREADS},
    {"thread_cpus", PART_THREAD_CPUS},
    {"first_cpu", PART_FIRST_CPU},
    {"resident", PART_RESIDENT},
    {"read_chars", PART_READ_CHARS},
    {"write_chars", PART_WRITE_CHARS},
    {"read_calls", PART_READ_CALLS},
    {"write_calls", PART_WRITE_CALLS},
    {"age", PART_AGE},
    {"ended", PART_ENDED},
    {"unseen", PART_UNSEEN},
};

static const char *const program_keys[] = {"cpu_time"};
static const char *const kill_keys[] = {"ago", "within", "resident"};

static struct rec_rows *open_table(struct source *source, const char *type,
                                   const struct part_column *columns, size_t count)
{
    const char *names[PART_N_KEYS];
    for (size_t i = 0; i < count; i++)
        names[i] = columns[i].name;
    return source_table(source, type, names, count);
}

bool step_tables_open(struct source *source, struct step_tables *tables)
{
    return (tables->step = open_table(source, "step", step_columns, COUNT_OF(step_columns))) &&
           (tables->rank = open_table(source, "rank", rank_columns, COUNT_OF(rank_columns))) &&
           (tables->program =
                source_table(source, "step_program", program_keys, COUNT_OF(program_keys))) &&
           (tables->oom_kill = source_table(source, "oom_kill", kill_keys, COUNT_OF(kill_keys)));
}

/* The device is the names that are not NULL. The config's patterns have been tried on the job. */
static bool add_row(struct step_tables *tables, struct rec_rows *table, const char *const names[4],
                    struct rec_row *row)
{
    char device[REC_MAX_NAME + 4 * PROCESS_PRINTED_SIZE], printed[PROCESS_PRINTED_SIZE];
    char *end = stpcpy(device, names[0]);
    for (size_t i = 1; i < 4 && names[i]; i++)
        end = stpcpy(stpcpy(end, "/"), text_printable(printed, sizeof printed, names[i]));
    if (end - device > REC_MAX_NAME)
        return false;
    int result = rec_rows_add(table, device, (size_t)(end - device), row);
    if (result < 0)
        tables->failure = result;
    return result == 0;
}

/* Microseconds, in whole milliseconds: what is finer is noise, and would only take room. */
static uint64_t time_between(int64_t from, int64_t to)
{
    return (uint64_t)MAX(0, to / NS_PER_MS - from / NS_PER_MS) * 1000;
}

/* A large value loses digits that are noise, and under 0.1% of it. They would only take room. */
static uint64_t rounded(uint64_t value, uint64_t unit)
{
    return value / unit < 1000 ? value : value - value % unit;
}

static uint64_t value_for_row(const struct part *part, enum part_key key)
{
    uint64_t value = part->values[key];
    switch (key) {
    case PART_USER:
    case PART_SYSTEM:
    case PART_CPU_TIME:
    case PART_CPU_WAIT:
    case PART_IO_WAIT:
        return rounded(value - value % 1000, 100000);
    case PART_READ_CHARS:
    case PART_WRITE_CHARS:
        return rounded(value, 4096);
    case PART_RESIDENT:
    case PART_USED_MAX:
        return rounded(value, 1 << 18);
    default:
        return value;
    }
}

static void fill_row(struct rec_row row, const struct part *part, const struct part_column *columns,
                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (part->present[columns[i].key])
            rec_row_set(row, i, value_for_row(part, columns[i].key));
}

static void add_part(struct step_tables *tables, struct part *part, const char *job,
                     const char *step)
{
    bool is_step = part->kind == PART_STEP;
    const char *names[4] = {job, step, is_step ? NULL : part->name};
    struct rec_row row;
    if (part->present[PART_USER])
        part_set(part, PART_CPU_TIME, part->values[PART_USER] + part->values[PART_SYSTEM]);
    part_set(part, PART_AGE, time_between(part->start, tables->now));
    part_set(part, PART_ENDED, time_between(part->end, tables->now));
    part_set(part, PART_UNSEEN, time_between(MAX(part->start, part->looked), part->end));
    part->present[PART_ENDED] = part->present[PART_UNSEEN] = part->end != 0;
    if (add_row(tables, is_step ? tables->step : tables->rank, names, &row))
        fill_row(row, part, is_step ? step_columns : rank_columns,
                 is_step ? COUNT_OF(step_columns) : COUNT_OF(rank_columns));
    names[2] = is_step ? "" : part->name;
    for (size_t i = 0; i < (is_step ? PROGRAMS_OF_A_STEP : 1); i++) {
        names[3] = part->programs[i].name;
        if (*names[3] && add_row(tables, tables->program, names, &row))
            rec_row_set(row, 0, rounded(part->programs[i].cpu_time, 1000000));
    }
    part->is_recorded = true;
    part->is_closed = part->end != 0;
}

static bool is_one_too_many(const struct job_steps *steps, const struct part *step, int64_t now)
{
    return !step->is_recorded && steps->n_recorded_steps >= MOST_SHORT_STEPS &&
           (step->end ? step->end : now) - step->start < LONG_STEP && !step->values[PART_OOM_KILLS];
}

static bool has_row(const struct job_steps *steps, const struct part *part, int64_t now)
{
    const struct part *step = job_steps_part(steps, part->step);
    if (!part->has_run || part->is_closed || part_is_idle_extern(step) ||
        is_one_too_many(steps, step, now))
        return false;
    if (part->kind == PART_LAUNCHED && part->end && !part->is_recorded)
        return part->values[PART_USER] + part->values[PART_SYSTEM] >= LEAST_OF_A_LAUNCHED_RANK;
    /* The ranks of a task that is a launcher are its children. */
    return part->kind != PART_TASK || !part->has_launcher || part->is_recorded;
}

static void add_kills(struct step_tables *tables, struct job_steps *steps, const char *job)
{
    for (const struct oom_kill *kill = steps->kills; kill < steps->kills + steps->n_kills; kill++) {
        struct rec_row row;
        const char *names[] = {job, kill->step, kill->rank, kill->program};
        if (!add_row(tables, tables->oom_kill, names, &row))
            continue;
        rec_row_set(row, 0, time_between(kill->before, tables->now));
        rec_row_set(row, 1, time_between(kill->after, kill->before));
        if (*kill->program)
            rec_row_set(row, 2, kill->resident);
    }
    steps->n_kills = 0;
}

static void forget_levels(struct part *part)
{
    memset(part->present + PART_N_COUNTERS, 0, PART_N_GATHERED - PART_N_COUNTERS);
}

void step_rows_add(struct step_tables *tables, struct job_steps *steps, const char *job,
                   bool is_last)
{
    for (int i = 0; i < (int)steps->parts.count; i++) {
        struct part *part = &steps->parts.items[i];
        if (!part->kind)
            continue;
        if (is_last && !part->end)
            part->end = steps->walked;
        if (has_row(steps, part, tables->now)) {
            steps->n_recorded_steps += part->kind == PART_STEP && !part->is_recorded;
            add_part(tables, part, job, job_steps_part(steps, part->step)->name);
            forget_levels(part);
        } else if (part->kind != PART_STEP) {
            part->is_closed = part->end != 0;
        } else if (part->has_run && (part->is_gone || is_last) && !part_is_idle_extern(part) &&
                   is_one_too_many(steps, part, tables->now)) {
            job_steps_fold(steps, i);
        }
    }
    struct rec_row row;
    if (steps->has_folded && add_row(tables, tables->step, (const char *[4]){job, "other"}, &row))
        fill_row(row, &steps->other, step_columns, COUNT_OF(step_columns));
    forget_levels(&steps->other);
    if (is_last && steps->noticed.before)
        job_steps_settle_kill(steps, false);
    add_kills(tables, steps, job);
}
