/* The programs that each job runs: a device JOB/PROGRAM for all processes of one name. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/cpulist.h"
#include "base/text.h"
#include "daemon/cgroup/process.h"
#include "daemon/common/folder.h"
#include "daemon/sources/sources.h"

/* A short job must show its program too, so a new one is looked at between samples. */
#define SHORTEST_PERIOD (50 * NS_PER_MS)
#define NEW_JOB_AGE (60 * NS_PER_SECOND)
#define IDLE_PER_CPU_TIME 100

/* A busy task uses a fiftieth of a CPU, and more microseconds than a launcher takes to start. */
#define BUSY_SHARE 0.02
#define LEAST_BUSY_TIME 200000

enum {
    MOST_PROGRAMS = 64, /* of a job that are remembered */
    MOST_ROWS = 8,      /* of those, the busiest are recorded */
    MOST_PROCESSES = 4096,
    /* Of threads whose CPUs are read: a few for each process, and so many more on the node. */
    THREADS_OF_A_PROCESS = 8,
    MOST_THREADS = 4096, /* of one job */
    THREADS_OF_THE_NODE = 32768,
    NAME_SIZE = PROCESS_PRINTED_SIZE,
};

enum {
    CPU_TIME,
    PROCESSES,
    THREADS,
    CPUS,
    RESIDENT,
    N_KEYS
};

static const char *const keys[] = {"cpu_time", "processes", "threads", "cpus", "resident"};

struct process {
    pid_t pid;
    uint64_t start, cpu_time, threads, resident;
    size_t program; /* its place in the job's, while reading */
};

struct program {
    char name[NAME_SIZE];
    uint64_t values[N_KEYS]; /* but for CPU_TIME, the most since the last sample */
    bool is_running;
};

struct job_programs {
    uint64_t serial;
    int64_t last_read; /* wall time */
    uint64_t busy_tasks;
    ARRAY(struct program) programs; /* in the order that they came */
    struct process_list {
        struct process *items; /* by id */
        size_t count, capacity;
    } processes;
};

struct procs {
    struct rec_rows *table;
    ARRAY(struct job_programs) jobs_seen;
    uint64_t newest_serial; /* of the jobs, when those that had ended were last dropped */
    struct process_list fresh;
};

static int procs_open(struct source *source, void *state)
{
    struct procs *procs = state;
    procs->table = source_table(source, "procs", keys, N_KEYS);
    return procs->table ? 0 : -EINVAL;
}

static bool read_process(struct source *source, struct process *process, char name[NAME_SIZE])
{
    struct process_stat stat;
    /* Until its exec, the command of `jobstats run` bears that name and not its own. */
    if (!process_read_stat(source, process->pid, 0, &stat) ||
        (process->pid == source_command_pid(source) && stat.is_forked))
        return false;
    text_printable(name, NAME_SIZE, stat.name);
    process->cpu_time = stat.user + stat.system;
    process->threads = stat.threads;
    process->start = (uint64_t)stat.start;
    process->resident = stat.resident;
    return true;
}

/* With no room, a new program takes the place of one that has done no more. Else SIZE_MAX. */
static size_t place_of(struct job_programs *job_programs, struct process_list *seen,
                       const char *name, uint64_t cpu_time)
{
    struct program *all = job_programs->programs.items, program = {0};
    size_t least = 0;
    for (size_t i = 0; all && i < job_programs->programs.count; i++) {
        if (text_equal(all[i].name, name))
            return i;
        if (all[i].values[CPU_TIME] < all[least].values[CPU_TIME])
            least = i;
    }
    snprintf(program.name, sizeof program.name, "%s", name);
    if (!all || job_programs->programs.count < MOST_PROGRAMS)
        return ARRAY_PUSH(job_programs->programs, program) ? job_programs->programs.count - 1
                                                           : SIZE_MAX;
    if (all[least].values[CPU_TIME] > cpu_time)
        return SIZE_MAX;
    for (size_t i = 0; i < seen->count; i++)
        if (seen->items[i].program == least)
            seen->items[i].program = SIZE_MAX;
    all[least] = program;
    return least;
}

/* Each thread has CPUs of its own, and OpenMP may bind the first to just one. */
static void add_cpus(struct source *source, const struct process *process, struct cpulist *cpus,
                     size_t *threads_left)
{
    char path[PATH_MAX];
    struct folder threads;
    bool has_more = process->threads > 1 && source_is_live(source) &&
                    folder_open(&threads, source_path(source, path, "/proc/%d/task", process->pid));
    const char *name;
    uint64_t thread = (uint64_t)process->pid;
    do
        process_add_cpus(source, (pid_t)thread, cpus);
    while (has_more && *threads_left && --*threads_left && (name = folder_next(&threads)) &&
           text_to_u64(name, &thread));
    if (has_more)
        folder_close(&threads);
}

static void measure(struct source *source, struct job_programs *job_programs, size_t place,
                    size_t *threads_left)
{
    uint64_t now[N_KEYS] = {0}, *most = job_programs->programs.items[place].values;
    struct cpulist cpus = {0};
    for (size_t i = 0; i < job_programs->processes.count; i++) {
        const struct process *process = &job_programs->processes.items[i];
        if (process->program != place)
            continue;
        now[PROCESSES]++;
        now[THREADS] += process->threads;
        now[RESIDENT] += process->resident;
        add_cpus(source, process, &cpus, threads_left);
    }
    now[CPUS] = cpulist_count(&cpus);
    for (size_t key = PROCESSES; key < N_KEYS; key++)
        most[key] = now[key] > most[key] ? now[key] : most[key];
}

static int by_id(const void *a, const void *b)
{
    return ORDER(((const struct process *)a)->pid, ((const struct process *)b)->pid);
}

static uint64_t time_since_last_read(const struct job_programs *job_programs,
                                     const struct process *process)
{
    const struct process_list *known = &job_programs->processes;
    const struct process *before =
        known->count ? bsearch(process, known->items, known->count, sizeof *process, by_id) : NULL;
    bool is_same =
        before && before->start == process->start && before->cpu_time <= process->cpu_time;
    return process->cpu_time - (is_same ? before->cpu_time : 0);
}

static bool read_processes(struct source *source, struct procs *procs,
                           struct job_programs *job_programs, const struct source_job *job)
{
    for (size_t i = 0; i < job_programs->programs.count; i++)
        job_programs->programs.items[i].is_running = false;
    procs->fresh.count = 0;
    int64_t now = clock_wall();
    double busy_time = BUSY_SHARE * (double)(now - job_programs->last_read) / 1000;
    uint64_t busy_tasks = 0;
    job_programs->last_read = now;
    for (size_t i = 0; i < job->n_pids && i < MOST_PROCESSES; i++) {
        char name[NAME_SIZE];
        struct process process = {.pid = job->pids[i]};
        if (!read_process(source, &process, name) || text_equal(name, "slurmstepd"))
            continue;
        process.program = place_of(job_programs, &procs->fresh, name, process.cpu_time);
        if (process.program == SIZE_MAX)
            continue;
        struct program *program = &job_programs->programs.items[process.program];
        program->is_running = true;
        uint64_t used = time_since_last_read(job_programs, &process);
        program->values[CPU_TIME] += used;
        busy_tasks += used >= LEAST_BUSY_TIME && (double)used >= busy_time;
        if (!ARRAY_PUSH(procs->fresh, process))
            return false;
    }
    /* A job that was found under way used its CPU time before anyone measured. */
    if (!job->begins && busy_tasks > job_programs->busy_tasks)
        job_programs->busy_tasks = busy_tasks;
    ARRAY_SORT(procs->fresh, by_id);
    if (!ARRAY_RESERVE(job_programs->processes, procs->fresh.count))
        return false;
    for (size_t i = 0; i < procs->fresh.count; i++)
        job_programs->processes.items[i] = procs->fresh.items[i];
    job_programs->processes.count = procs->fresh.count;
    size_t threads_left = MIN(MOST_THREADS, THREADS_OF_A_PROCESS * procs->fresh.count +
                                                THREADS_OF_THE_NODE / source_jobs(source).count);
    for (size_t i = 0; i < job_programs->programs.count; i++)
        if (job_programs->programs.items[i].is_running)
            measure(source, job_programs, i, &threads_left);
    return true;
}

/* How many programs were busier. Of two that did the same, the later is the one being waited for.
 */
static size_t rank_of(const struct job_programs *job_programs, size_t place)
{
    const struct program *all = job_programs->programs.items;
    size_t rank = 0;
    for (size_t i = 0; i < job_programs->programs.count; i++)
        rank += all[i].values[CPU_TIME] > all[place].values[CPU_TIME] ||
                (all[i].values[CPU_TIME] == all[place].values[CPU_TIME] && i > place);
    return rank;
}

static void report(struct source *source, struct procs *procs, struct job_programs *job_programs,
                   const char *id)
{
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, job_programs->busy_tasks);
    if (job_programs->busy_tasks)
        source_job_fact(source, id, "busy_tasks", number);
    for (size_t i = 0; i < job_programs->programs.count; i++) {
        struct program *program = &job_programs->programs.items[i];
        char device[REC_MAX_NAME + 1 + NAME_SIZE];
        struct rec_row row;
        size_t rank = rank_of(job_programs, i);
        if (!rank)
            source_job_fact(source, id, "program", program->name);
        snprintf(device, sizeof device, "%s/%s", id, program->name);
        if (rank < MOST_ROWS && source_row(source, procs->table, device, &row))
            for (size_t key = 0; key < N_KEYS; key++)
                if (key != CPUS || program->values[key])
                    rec_row_set(row, key, program->values[key]);
        memset(&program->values[PROCESSES], 0, (N_KEYS - PROCESSES) * sizeof *program->values);
    }
}

static void drop_job_programs(struct procs *procs, size_t place)
{
    free(procs->jobs_seen.items[place].programs.items);
    free(procs->jobs_seen.items[place].processes.items);
    procs->jobs_seen.items[place] = procs->jobs_seen.items[--procs->jobs_seen.count];
}

static void drop_ended(struct procs *procs, struct source_jobs jobs)
{
    uint64_t newest = 0;
    for (size_t i = 0; i < jobs.count; i++)
        newest = MAX(newest, jobs.items[i].serial);
    if (newest == procs->newest_serial && jobs.count == procs->jobs_seen.count)
        return;
    procs->newest_serial = newest;
    for (size_t i = procs->jobs_seen.count; i--;) {
        size_t at = 0;
        while (at < jobs.count && jobs.items[at].serial != procs->jobs_seen.items[i].serial)
            at++;
        if (at == jobs.count)
            drop_job_programs(procs, i);
    }
}

static struct job_programs *programs_of(struct procs *procs, const struct source_job *job)
{
    for (size_t i = 0; i < procs->jobs_seen.count; i++)
        if (procs->jobs_seen.items[i].serial == job->serial)
            return &procs->jobs_seen.items[i];
    struct job_programs fresh = {.serial = job->serial, .last_read = job->began};
    const char *before_restart = rec_fact(job->facts, "busy_tasks");
    if (before_restart)
        text_to_u64(before_restart, &fresh.busy_tasks);
    if (!ARRAY_PUSH(procs->jobs_seen, fresh))
        return NULL;
    return &procs->jobs_seen.items[procs->jobs_seen.count - 1];
}

static int64_t period_at(struct source_jobs jobs, int64_t age)
{
    return SHORTEST_PERIOD + (jobs.count > JOBS_WITHOUT_CROWD ? age : age / 4);
}

static int visit(struct source *source, struct procs *procs, bool for_sample)
{
    struct source_jobs jobs = source_jobs(source);
    int64_t now = clock_wall(), youngest = NEW_JOB_AGE,
            cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    drop_ended(procs, jobs);
    ARRAY_EACH (job, jobs) {
        int64_t age = llabs(now - job->began);
        youngest = age < youngest ? age : youngest;
        if (for_sample ? !source_samples_job(source, job) : age >= NEW_JOB_AGE)
            continue;
        struct job_programs *job_programs = programs_of(procs, job);
        /* A newer neighbour must not have this one read more often. */
        if (job_programs && !for_sample &&
            llabs(now - job_programs->last_read) < period_at(jobs, age) / 4)
            continue;
        if (!job_programs || !read_processes(source, procs, job_programs, job))
            return source_no_memory(source);
        if (for_sample)
            report(source, procs, job_programs, job->id);
    }
    int64_t period = period_at(jobs, youngest);
    int64_t idle = IDLE_PER_CPU_TIME * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    source_poll_every(source, youngest >= NEW_JOB_AGE ? 0 : idle > period ? idle : period);
    return 0;
}

static int procs_read(struct source *source, void *state)
{
    return visit(source, state, true);
}

static int procs_poll(struct source *source, void *state)
{
    return visit(source, state, false);
}

static void procs_close(struct source *source, void *state)
{
    struct procs *procs = state;
    (void)source;
    while (procs->jobs_seen.count)
        drop_job_programs(procs, procs->jobs_seen.count - 1);
    free(procs->jobs_seen.items);
    free(procs->fresh.items);
}

const struct source_class procs_source = {
    .name = "procs",
    .about = "the programs that jobs run: their threads, CPUs and memory",
    .state_size = sizeof(struct procs),
    .may_block = true,
    .open = procs_open,
    .read = procs_read,
    .poll = procs_poll,
    .close = procs_close,
};
