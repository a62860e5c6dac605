#include "bench/site/host.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "bench/cluster/hardware.h"
#include "bench/cluster/noise.h"
#include "bench/site/files.h"
#include "bench/site/speed.h"
#include "bench/site/workloads.h"

enum {
    MOST_TYPES = 16,
    MOST_FACTS = 9,
    US_PER_TICK = 10000,
    CPUS_PER_NUMA_NODE = 16
};

#define IDLE_LOAD 0.002

/* The order of the keys in schemas/types/. */
enum {
    CPU_USER,
    CPU_SYSTEM = 2,
    CPU_IDLE
};
enum {
    JOB_USER,
    JOB_SYSTEM,
    JOB_ANON,
    JOB_USED_MAX = 4,
    JOB_CACHE,
    JOB_PEAK = 7,
    JOB_LIMIT
};
enum {
    PROCS_TIME,
    PROCS_PROCESSES,
    PROCS_THREADS,
    PROCS_CPUS,
    PROCS_RESIDENT
};
enum {
    MEM_TOTAL,
    MEM_FREE,
    MEM_USED
};
enum {
    GPU_UTILIZATION,
    GPU_MEMORY_USED = 2,
    GPU_MEMORY_TOTAL,
    GPU_POWER,
    GPU_ENERGY
};

#define TIMES                  \
    {"enabled", "enabled_0"},  \
    {                          \
        "running", "running_0" \
    }
#define EVENT(key, ...)                                                                \
    {                                                                                  \
        key, REC_COUNTER, 64, 1, "",                                                   \
        {                                                                              \
            (const struct rec_fact[]){__VA_ARGS__},                                    \
                sizeof(const struct rec_fact[]){__VA_ARGS__} / sizeof(struct rec_fact) \
        }                                                                              \
    }

static const struct rec_key core_keys[] = {
    EVENT("CYCLES", TIMES),
    EVENT("INSTRUCTIONS", TIMES),
    EVENT("FP_SCALAR", {"adds", "FLOPS*1"}, TIMES),
    EVENT("FP_256", {"adds", "FLOPS*4 VECTOR_FLOPS*4"}, TIMES),
    EVENT("L1D_FILLS", {"adds", "CACHE_FILLS*64"}, TIMES),
    {"enabled_0", REC_COUNTER, 64, 1, "ns", {NULL, 0}},
    {"running_0", REC_COUNTER, 64, 1, "ns", {NULL, 0}},
};
static const struct rec_type core_type = {"hw_core", core_keys, COUNT_OF(core_keys), {NULL, 0}};

struct open_job {
    uint32_t index, samples;
    uint64_t user, system, flops, memory, peak; /* times are microseconds */
};

struct state {
    uint64_t random;
    int64_t time, next_periodic;
    double load;
    size_t n_begun, n_open;
    struct open_job open[MOST_CPUS];
    uint64_t values[]; /* of each part in turn; `cpu` is in microseconds */
};

/* A type whose devices never change. */
struct part {
    struct rec_rows rows;
    const struct habit **habits; /* for each cell */
    uint64_t *values;
};

struct description {
    struct job_labels labels;
    char procs_device[48];
    uint32_t id;
};

struct simulated_host {
    const struct plan *plan;
    const struct schedule *schedule;
    const number_list *jobs;
    size_t number, n_cpus, n_parts, state_size;
    struct state *state;
    struct part parts[MOST_TYPES], *cpu, *core, *mem, *gpu;
    struct rec_rows job_rows, procs_rows, *tables[MOST_TYPES];
    struct label name, boot_id;
    struct rec_header header;
    struct rec_sample sample;
    struct description descriptions[MOST_CPUS]; /* by first CPU */
    struct rec_job sample_jobs[MOST_CPUS];
    struct rec_fact facts[MOST_CPUS][MOST_FACTS];
    struct rec_mark marks[MOST_CPUS];
    struct arena memory;
};

static const struct rec_type *schema(struct simulated_host *host, const struct catalog *types,
                                     const char *name)
{
    const struct rec_type *type =
        text_equal(name, "hw_core") ? &core_type : hardware_schema(name, types, &host->memory);
    need(type, "memory");
    return type;
}

static struct rec_row add_row(struct rec_rows *rows, const char *device)
{
    struct rec_row row;
    need(rec_rows_add(rows, device, strlen(device), &row) == 0, "memory");
    memset(row.values, 0, rows->type->n_keys * sizeof *row.values);
    memset(row.present, 1, rows->type->n_keys);
    return row;
}

/* Its devices are `names`, or without them the numbers below `count`. */
static struct part *fit(struct simulated_host *host, const struct rec_type *type, size_t count,
                        const char *const *names)
{
    struct part *part = &host->parts[host->n_parts];
    host->tables[host->n_parts++] = &part->rows;
    part->rows.type = type;
    need((part->habits = arena_alloc(&host->memory, count * type->n_keys, sizeof(void *))),
         "memory");
    rec_rows_begin(&part->rows);
    for (size_t device = 0, cell = 0; device < count; device++) {
        struct label number;
        snprintf(number.text, sizeof number.text, "%zu", device);
        const char *name = names ? names[device] : number.text;
        add_row(&part->rows, name);
        for (size_t key = 0; key < type->n_keys; key++, cell++)
            part->habits[cell] = device && !names
                                     ? part->habits[key]
                                     : hardware_habit(type->name, name, type->keys[key].name);
    }
    rec_rows_end(&part->rows);
    host->state_size += rec_rows_cells(&part->rows) * sizeof(uint64_t);
    return part;
}

static void fit_all(struct simulated_host *host, const struct catalog *types)
{
    size_t numa_nodes = (host->n_cpus + CPUS_PER_NUMA_NODE - 1) / CPUS_PER_NUMA_NODE;
    host->cpu = fit(host, schema(host, types, "cpu"), host->n_cpus, NULL);
    if (!host->plan->tiny) {
        host->core = fit(host, schema(host, types, "hw_core"), host->n_cpus, NULL);
        host->mem = fit(host, schema(host, types, "mem"), numa_nodes, NULL);
        fit(host, schema(host, types, "numa"), numa_nodes, NULL);
        fit(host, schema(host, types, "imc"), 2 * numa_nodes, NULL);
        fit(host, schema(host, types, "vm"), 1, (const char *[]){"-"});
        fit(host, schema(host, types, "net"), 3, (const char *[]){"eth0", "ib0", "lo"});
        fit(host, schema(host, types, "ib"), 1, (const char *[]){"mlx5_0/1"});
        fit(host, schema(host, types, "block"), 1, (const char *[]){"sda"});
        fit(host, schema(host, types, "llite"), 2, (const char *[]){"home-0", "scratch-0"});
    }
    if (host->name.text[0] == 'g')
        host->gpu = fit(host, schema(host, types, "gpu"), GPUS_PER_HOST,
                        (const char *[]){"GPU-0", "GPU-1", "GPU-2", "GPU-3"});
    host->job_rows.type = schema(host, types, "job");
    host->procs_rows.type = schema(host, types, "procs");
    host->tables[host->n_parts] = &host->job_rows;
    host->tables[host->n_parts + 1] = &host->procs_rows;
}

/* Counters start as after three days. */
static void start_values(struct simulated_host *host)
{
    uint64_t *values = host->state->values;
    for (struct part *part = host->parts; part < host->parts + host->n_parts; part++) {
        const struct rec_type *type = part->rows.type;
        part->values = values;
        for (size_t i = 0; i < rec_rows_cells(&part->rows); i++) {
            double size = part->habits[i]->size * (part == host->cpu ? US_PER_TICK : 1);
            if (type->keys[i % type->n_keys].kind == REC_COUNTER)
                size *= part->habits[i]->motion == CLOCK
                            ? 3 * 86400
                            : 1e5 * (1.5 + noise_wobble(&host->state->random));
            *values++ = (uint64_t)size;
        }
    }
}

struct simulated_host *simulated_host_new(const struct plan *plan, const struct schedule *schedule,
                                          const struct catalog *types, size_t number)
{
    struct simulated_host *host = calloc(1, sizeof *host);
    need(host, "memory");
    host->plan = plan;
    host->number = number;
    host->schedule = schedule;
    host->jobs = &schedule->host_jobs[number];
    host->n_cpus = number < plan->hosts ? plan->cpus : plan->shared_cpus;
    host->name = schedule_host_name(plan, number);
    host->state_size = sizeof *host->state;
    fit_all(host, types);
    struct state *state = host->state = calloc(1, host->state_size);
    need(state, "memory");
    state->random = plan->seed << 32 ^ number;
    state->time = state->next_periodic = (int64_t)plan->start * NS_PER_SECOND;
    state->load = 0.98;
    snprintf(host->boot_id.text, sizeof host->boot_id.text, "%016" PRIx64,
             noise_draw(&state->random));
    host->header = (struct rec_header){host->name.text, host->boot_id.text,
                                       (int64_t)plan->interval * NS_PER_SECOND,
                                       speed_host_facts(plan, number, &host->memory)};
    start_values(host);
    return host;
}

void simulated_host_free(struct simulated_host *host)
{
    for (size_t i = 0; i < host->n_parts + 2; i++)
        rec_rows_free(host->tables[i]);
    arena_free(&host->memory);
    free(host->state);
    free(host);
}

void *simulated_host_state(struct simulated_host *host, size_t *size)
{
    *size = host->state_size;
    return host->state;
}

static const struct job *job_at(const struct simulated_host *host, uint32_t index)
{
    return &host->schedule->jobs.items[index];
}

static int64_t next_start(const struct simulated_host *host)
{
    size_t next = host->state->n_begun;
    return next < host->jobs->count ? job_at(host, host->jobs->items[next])->start : INT64_MAX;
}

int64_t simulated_host_next_time(const struct simulated_host *host)
{
    const struct state *state = host->state;
    int64_t time =
        next_start(host) < state->next_periodic ? next_start(host) : state->next_periodic;
    for (size_t i = 0; i < state->n_open; i++)
        if (job_at(host, state->open[i].index)->end < time)
            time = job_at(host, state->open[i].index)->end;
    return time;
}

/* ---- Values ---- */

static uint64_t vary(struct state *state, const struct habit *habit, double factor)
{
    return (uint64_t)(habit->size * factor * (1 + habit->noise * noise_wobble(&state->random)));
}

/* Returns the floating-point operations that it added. */
static uint64_t move_device(struct state *state, struct part *part, size_t device, double seconds,
                            double load)
{
    size_t n_keys = part->rows.type->n_keys;
    uint64_t flops = 0, clock = 0, *values = part->values + device * n_keys;
    for (size_t key = 0; key < n_keys; key++) {
        const struct habit *habit = part->habits[device * n_keys + key];
        if (habit->motion == BUSY) {
            uint64_t rise = vary(state, habit, seconds * load);
            values[key] += rise;
            flops += habit->truth == TRUE_FLOPS ? rise * (uint64_t)habit->weight : 0;
        } else if (habit->motion == CLOCK) { /* the counters are never multiplexed */
            clock = clock ? clock : vary(state, habit, seconds);
            values[key] += clock;
        } else if (habit->motion == LEVEL) {
            values[key] = vary(state, habit, 1);
        } else if (habit->motion == RARE && noise_draw(&state->random) % 8 == 0) {
            values[key] += vary(state, habit, seconds);
        }
    }
    return flops;
}

static void move_cpu(struct simulated_host *host, size_t cpu, double seconds, double load,
                     double clock, struct open_job *open)
{
    uint64_t *values = host->cpu->values + cpu * host->cpu->rows.type->n_keys;
    double busy = seconds * load * US_PER_TICK;
    uint64_t user = vary(host->state, host->cpu->habits[CPU_USER], busy);
    uint64_t system = vary(host->state, host->cpu->habits[CPU_SYSTEM], busy);
    values[CPU_USER] += user;
    values[CPU_SYSTEM] += system;
    values[CPU_IDLE] += (uint64_t)(seconds * 1e6) - user - system;
    open->user += user;
    open->system += system;
    open->flops +=
        host->core ? move_device(host->state, host->core, cpu, seconds, load * clock) : 0;
}

static void set_memory(struct part *mem, uint64_t bytes)
{
    size_t count = mem->rows.devices.count;
    for (size_t device = 0; device < count; device++) {
        uint64_t *values = mem->values + device * mem->rows.type->n_keys;
        values[MEM_USED] = 1500000 + bytes / 1024 / count; /* with the kernel and its caches */
        values[MEM_FREE] = values[MEM_TOTAL] - values[MEM_USED];
    }
}

static void move_gpus(struct simulated_host *host, double seconds)
{
    struct state *state = host->state;
    for (size_t i = 0; i < GPUS_PER_HOST; i++) {
        uint64_t *values = host->gpu->values + i * host->gpu->rows.type->n_keys;
        double load =
            state->n_open
                ? workload_gpu(job_at(host, state->open->index), i, state->time) * state->load
                : 0;
        values[GPU_UTILIZATION] = (uint64_t)(100 * load);
        values[GPU_MEMORY_TOTAL] = UINT64_C(80) << 30;
        values[GPU_MEMORY_USED] = load > 0 ? UINT64_C(52) << 30 : 0;
        values[GPU_POWER] = (uint64_t)(60000 + 340000 * load);
        values[GPU_ENERGY] += (uint64_t)(seconds * (double)values[GPU_POWER]);
    }
}

static double cpu_load(const struct simulated_host *host, const struct job *job, size_t cpu)
{
    if (!job->workload)
        return job->behaviour == HEALTHY || (job->behaviour == ONE_CORE && !cpu) ? job->load : 0;
    size_t place = 0;
    while (host->schedule->job_hosts.items[job->first_host + place] != host->number)
        place++;
    return workload_cpu(job, place, cpu, host->state->time);
}

static void move_all(struct simulated_host *host, double seconds)
{
    struct state *state = host->state;
    state->load += (0.98 - state->load) / 4 + noise_wobble(&state->random) / 200;
    bool is_taken[MOST_CPUS] = {0};
    double loads = 0;
    uint64_t memory = 0;
    for (struct open_job *open = state->open; open < state->open + state->n_open; open++) {
        const struct job *job = job_at(host, open->index);
        /* With --first-works the other hosts wait for rank 0, and so have faster clocks. */
        bool waits = host->plan->first_works &&
                     host->schedule->job_hosts.items[job->first_host] != host->number;
        double clock = speed_factor(host->plan, job, host->number, SLOW_CLOCK) * (waits ? 1.1 : 1);
        for (size_t i = 0; i < job->n_cpus; i++) {
            double load = cpu_load(host, job, i);
            load = load > 0 ? load * state->load * (waits ? 0.85 : 1) : IDLE_LOAD;
            move_cpu(host, job->first_cpu + i, seconds, load, clock, open);
            is_taken[job->first_cpu + i] = true;
            loads += load;
        }
        double share = job->workload ? workload_memory(job, state->time + (int64_t)(seconds * 1e9))
                                     : job->memory_share;
        double size = share * job->n_cpus * MEMORY_PER_CPU;
        open->memory = (uint64_t)(size * (1 + 1e-3 * noise_wobble(&state->random))) / 4096 * 4096;
        open->peak = open->memory > open->peak ? open->memory : open->peak;
        memory += open->memory;
    }
    for (size_t cpu = 0; cpu < host->n_cpus; cpu++)
        if (!is_taken[cpu])
            move_cpu(host, cpu, seconds, IDLE_LOAD, 1, &(struct open_job){0});
    for (struct part *part = host->parts; part < host->parts + host->n_parts; part++)
        for (size_t i = 0; part != host->cpu && part != host->core && i < part->rows.devices.count;
             i++)
            move_device(state, part, i, seconds, IDLE_LOAD + loads / (double)host->n_cpus);
    if (host->mem)
        set_memory(host->mem, memory);
    if (host->gpu)
        move_gpus(host, seconds);
}

static void read_part(struct part *part, bool is_cpu)
{
    const struct rec_type *type = part->rows.type;
    for (size_t key = 0; key < type->n_keys; key++) {
        uint64_t mask = UINT64_MAX >> (64 - type->keys[key].width);
        for (size_t i = key; i < rec_rows_cells(&part->rows); i += type->n_keys)
            part->rows.values.items[i] =
                is_cpu ? part->values[i] / US_PER_TICK : part->values[i] & mask;
    }
}

/* ---- Jobs ---- */

static const struct description *describe(struct simulated_host *host, const struct job *job)
{
    struct description *description = &host->descriptions[job->first_cpu];
    if (description->id != job->id) {
        description->id = job->id;
        description->labels = schedule_labels(job);
        snprintf(description->procs_device, sizeof description->procs_device, "%u/%s", job->id,
                 description->labels.program);
    }
    return description;
}

/* A job has no processes at its begin, so its program is known only from the next sample. */
static void read_job(struct simulated_host *host, const struct open_job *open)
{
    const struct job *job = job_at(host, open->index);
    const struct description *description = describe(host, job);
    const struct job_labels *labels = &description->labels;
    const struct rec_fact facts[MOST_FACTS] = {
        {"user", labels->user.text},          {"uid", labels->uid.text},
        {"account", labels->account.text},    {"partition", labels->partition},
        {"name", labels->name.text},          {"cluster", host->plan->cluster},
        {"cpus", labels->cpus.text},          {"program", labels->program},
        {"exit_code", job->fails ? "1" : "0"}};
    bool begins = !open->samples, ends = job->end == host->sample.wall;
    size_t at = host->sample.n_jobs++;
    memcpy(host->facts[at], facts, sizeof facts);
    host->sample_jobs[at] =
        (struct rec_job){labels->raw_id.text, {host->facts[at], MOST_FACTS - begins - !ends}};
    if (begins || ends)
        host->marks[host->sample.n_marks++] =
            (struct rec_mark){begins ? REC_MARK_BEGIN : REC_MARK_END, labels->raw_id.text, ""};

    uint64_t *values = add_row(&host->job_rows, labels->raw_id.text).values;
    values[JOB_USER] = open->user;
    values[JOB_SYSTEM] = open->system;
    values[JOB_ANON] = values[JOB_USED_MAX] = open->memory;
    values[JOB_CACHE] = open->peak / 32 / 4096 * 4096;
    values[JOB_PEAK] = open->peak + values[JOB_CACHE];
    values[JOB_LIMIT] = (uint64_t)job->n_cpus * MEMORY_PER_CPU;
    if (begins)
        return;
    values = add_row(&host->procs_rows, description->procs_device).values;
    values[PROCS_TIME] = (open->user + open->system) / US_PER_TICK * US_PER_TICK;
    values[PROCS_PROCESSES] = values[PROCS_THREADS] =
        job->behaviour == IDLE || job->behaviour == ONE_CORE ? 1 : job->n_cpus;
    values[PROCS_CPUS] = job->n_cpus;
    values[PROCS_RESIDENT] = open->memory;
}

static void print_truth(struct simulated_host *host, const struct open_job *open, FILE *truth)
{
    static const char *const behaviours[] = {
        "healthy",          "idle",  "one_core",  "few_cores", "first_host", "stalls",
        "last_host_stalls", "leaks", "times_out", "one_gpu",   "slow_input"};
    const struct job *job = job_at(host, open->index);
    const struct job_labels *labels = &describe(host, job)->labels;
    fprintf(truth, "%s,%s,%s,%s,%s,%s,%.4f,%.4f,%u,%.6f,%" PRIu64 ",%" PRIu64 "\n", labels->id.text,
            labels->raw_id.text, host->name.text, labels->user.text, labels->account.text,
            behaviours[job->behaviour], (double)job->start / 1e9, (double)job->end / 1e9,
            job->n_cpus, (double)(open->user + open->system) / 1e6, open->flops, open->peak);
}

static void read_jobs(struct simulated_host *host, FILE *truth)
{
    struct state *state = host->state;
    while (next_start(host) == state->time)
        state->open[state->n_open++] =
            (struct open_job){.index = host->jobs->items[state->n_begun++]};
    rec_rows_begin(&host->job_rows);
    rec_rows_begin(&host->procs_rows);
    size_t kept = 0;
    for (struct open_job *open = state->open; open < state->open + state->n_open; open++) {
        read_job(host, open);
        open->samples++;
        if (job_at(host, open->index)->end > state->time)
            state->open[kept++] = *open;
        else if (truth)
            print_truth(host, open, truth);
    }
    state->n_open = kept;
    rec_rows_end(&host->job_rows);
    rec_rows_end(&host->procs_rows);
}

const struct rec_sample *simulated_host_sample(struct simulated_host *host, FILE *truth)
{
    struct state *state = host->state;
    int64_t time = simulated_host_next_time(host), interval = host->header.interval;
    int64_t booted = (int64_t)host->plan->start * NS_PER_SECOND - 3 * NS_PER_DAY;
    if (time == state->next_periodic) /* a timer is a little late */
        state->next_periodic =
            (time / interval + 1) * interval + (int64_t)(noise_draw(&state->random) % 200000);
    move_all(host, (double)(time - state->time) / 1e9);
    state->time = time;
    host->sample = (struct rec_sample){.header = &host->header,
                                       .wall = time,
                                       .monotonic = time - booted,
                                       .jobs = host->sample_jobs,
                                       .marks = host->marks,
                                       .tables = host->tables,
                                       .n_tables = host->n_parts + (host->plan->tiny ? 1 : 2)};
    for (struct part *part = host->parts; part < host->parts + host->n_parts; part++)
        read_part(part, part == host->cpu);
    read_jobs(host, truth);
    return &host->sample;
}
