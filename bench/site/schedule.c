#include "bench/site/schedule.h"

#include <math.h>
#include <stdlib.h>

#include "bench/cluster/noise.h"
#include "bench/site/files.h"
#include "bench/site/speed.h"
#include "bench/site/workloads.h"

enum {
    FIRST_JOB = 1000,
    USERS_PER_ACCOUNT = 10,
    LARGEST_ARRAY = 200
};

#define MILLISECOND INT64_C(1000000)
#define LONGEST_SECONDS (14 * 86400.0)

/* A whole host, or one CPU of a shared one. */
struct slot {
    int64_t free;
    uint32_t host, cpu;
};

struct partition {
    ARRAY(struct slot) slots; /* a heap, with the first to be free on top */
    uint64_t random;
    struct job task; /* the last of the array that is being started */
    uint32_t tasks_left;
    double task_seconds;
};

static void put_slot(struct partition *partition, struct slot slot)
{
    size_t at = partition->slots.count;
    need(ARRAY_PUSH(partition->slots, slot), "memory");
    struct slot *slots = partition->slots.items;
    for (; at && slots[(at - 1) / 2].free > slot.free; at = (at - 1) / 2)
        slots[at] = slots[(at - 1) / 2];
    slots[at] = slot;
}

static struct slot take_slot(struct partition *partition)
{
    size_t count = --partition->slots.count, at = 0;
    struct slot *slots = partition->slots.items, first = slots[0], last = slots[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && slots[child + 1].free < slots[child].free;
        if (slots[child].free >= last.free)
            break;
        slots[at] = slots[child];
    }
    slots[at] = last;
    return first;
}

static int64_t first_free(const struct partition *partition)
{
    return partition->slots.count ? partition->slots.items[0].free : INT64_MAX;
}

/* Some users run many more jobs than others. */
static struct job draw_job(const struct plan *plan, uint64_t *random)
{
    struct job job = {.n_hosts = 1};
    job.user = 1 + (uint32_t)((double)plan->users * pow(noise_between(random, 0, 1), 2));
    uint64_t luck = noise_draw(random) % 100;
    job.behaviour = plan->alike || luck >= 10 ? HEALTHY : luck < 6 ? IDLE : ONE_CORE;
    job.load = (float)noise_between(random, 0.9, 1);
    job.memory_share = (float)noise_between(random, 0.7, 0.88);
    return job;
}

static struct job draw_exclusive(const struct plan *plan, uint64_t *random, double *seconds)
{
    struct job job = draw_job(plan, random);
    uint64_t widest = plan->widest < plan->hosts ? plan->widest : plan->hosts;
    job.n_cpus = (uint16_t)plan->cpus;
    *seconds = (double)plan->job_seconds;
    if (plan->alike) {
        job.n_hosts = (uint32_t)widest;
        return job;
    }
    if (widest && noise_draw(random) % 4 == 0)
        job.n_hosts += (uint32_t)(noise_draw(random) % widest);
    *seconds = fmin(*seconds * (0.1 - 0.9 * log(1 - noise_between(random, 0, 1))), LONGEST_SECONDS);
    return job;
}

/* One job in 50 takes 10 to 20 times the mean, and the rest are tasks of arrays. The first takes
 * just 10 times, so that a short simulation has a long job that ends. */
static struct job draw_shared(const struct plan *plan, struct partition *partition, uint32_t id,
                              double *seconds)
{
    uint64_t *random = &partition->random;
    double mean = (double)plan->shared_job_seconds;
    bool is_first = !partition->task.is_shared, is_long = is_first || noise_draw(random) % 50 == 0;
    struct job job = draw_job(plan, random);
    job.is_shared = partition->task.is_shared = true;
    job.n_cpus = 1;
    job.behaviour = job.behaviour == IDLE ? IDLE : HEALTHY;
    if (is_long) {
        *seconds = mean * (is_first ? 10 : noise_between(random, 10, 20));
        return job;
    }
    if (!partition->tasks_left) {
        partition->task = job;
        partition->task.array = id;
        partition->tasks_left = 1 + (uint32_t)(noise_draw(random) % LARGEST_ARRAY);
        partition->task_seconds = mean * 0.7 / 0.98 * noise_between(random, 0.1, 1.9);
    }
    partition->tasks_left--;
    partition->task.task++;
    double size = noise_between(random, 0.7, 1.3);
    *seconds = partition->task_seconds * (plan->alike && plan->noise ? 1 : size);
    return partition->task;
}

static struct job draw_varied(const struct plan *plan, enum queue queue,
                              struct partition *partition, uint32_t id, double *seconds)
{
    struct job job = partition->tasks_left ? partition->task : (struct job){0};
    workload_draw(plan, queue, &partition->random, &job, seconds);
    if (queue != QUEUE_SHARED)
        return job;
    if (!partition->tasks_left) {
        job.array = id;
        partition->tasks_left = job.workload->widest;
    }
    partition->tasks_left--;
    job.task++;
    job.wait = 0; /* a host's jobs must start in order */
    return partition->task = job;
}

static int lowest_first(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The job takes the slots that are free first, a second after the last of them is. */
static void place(const struct plan *plan, struct schedule *schedule, struct partition *partition,
                  struct job job, double seconds)
{
    job.first_host = (uint32_t)schedule->job_hosts.count;
    for (size_t i = 0; i < job.n_hosts; i++) {
        struct slot slot = take_slot(partition);
        while (slot.free >= workload_host_end(plan, slot.host))
            slot = take_slot(partition);
        job.start = slot.free + (1 + job.wait) * NS_PER_SECOND;
        job.first_cpu = (uint16_t)slot.cpu;
        need(ARRAY_PUSH(schedule->job_hosts, slot.host) &&
                 ARRAY_PUSH(schedule->host_jobs[slot.host], (uint32_t)schedule->jobs.count),
             "memory");
    }
    if (job.is_shared && job.n_hosts)
        seconds /= speed_factor(plan, &job, schedule->job_hosts.items[job.first_host], SLOW_TASKS);
    job.end = job.start + (int64_t)(fmax(seconds, 2) * 1000) * MILLISECOND;
    uint32_t *hosts = schedule->job_hosts.items + job.first_host;
    array_sort(hosts, job.n_hosts, sizeof *hosts, lowest_first);
    for (size_t i = 0; i < job.n_hosts; i++) {
        int64_t died = workload_host_end(plan, hosts[i]);
        if (job.end > died) {
            job.end = (died > job.start ? died : job.start) + 300 * NS_PER_SECOND;
            job.state = "NODE_FAIL";
        }
    }
    for (size_t i = 0; i < job.n_hosts; i++)
        put_slot(partition, (struct slot){job.end, hosts[i], job.first_cpu});
    need(ARRAY_PUSH(schedule->jobs, job), "memory");
}

static enum queue queue_of(const struct plan *plan, size_t host)
{
    return host >= plan->hosts                     ? QUEUE_SHARED
           : host >= plan->hosts - plan->gpu_hosts ? QUEUE_GPU
                                                   : QUEUE_WHOLE;
}

struct schedule schedule_make(const struct plan *plan, int64_t end)
{
    struct schedule schedule = {.n_hosts = plan->hosts + plan->shared_hosts};
    need((schedule.host_jobs = calloc(schedule.n_hosts, sizeof(number_list))), "memory");
    struct partition partitions[N_QUEUES] = {
        [QUEUE_WHOLE].random = plan->seed << 32 ^ UINT32_MAX,
        [QUEUE_SHARED].random = plan->seed << 32 ^ (UINT32_MAX - 1),
        [QUEUE_GPU].random = plan->seed << 32 ^ (UINT32_MAX - 2)};
    /* Half a millisecond keeps begins and ends apart from the periodic samples. */
    int64_t start = (int64_t)plan->start * NS_PER_SECOND + MILLISECOND / 2;
    for (uint32_t host = 0; host < schedule.n_hosts; host++) {
        struct partition *partition = &partitions[queue_of(plan, host)];
        for (uint32_t cpu = 0; cpu < (host < plan->hosts ? 1 : plan->shared_cpus); cpu++) {
            int64_t delay = (int64_t)(noise_draw(&partition->random) % 20000) * MILLISECOND;
            put_slot(partition, (struct slot){start + delay, host, cpu});
        }
    }
    for (uint32_t id = FIRST_JOB;; id++) {
        enum queue queue = QUEUE_WHOLE;
        for (enum queue other = QUEUE_GPU; other < N_QUEUES; other++)
            queue = first_free(&partitions[other]) < first_free(&partitions[queue]) ? other : queue;
        struct partition *partition = &partitions[queue];
        if (first_free(partition) >= end)
            break;
        double seconds;
        struct job job = plan->varied           ? draw_varied(plan, queue, partition, id, &seconds)
                         : queue == QUEUE_WHOLE ? draw_exclusive(plan, &partition->random, &seconds)
                                                : draw_shared(plan, partition, id, &seconds);
        job.id = id;
        job.fails = !plan->alike && noise_draw(&partition->random) % 25 == 0;
        place(plan, &schedule, partition, job, seconds);
    }
    for (size_t i = 0; i < N_QUEUES; i++)
        free(partitions[i].slots.items);
    return schedule;
}

void schedule_free(struct schedule *schedule)
{
    for (size_t i = 0; i < schedule->n_hosts; i++)
        free(schedule->host_jobs[i].items);
    free(schedule->host_jobs);
    free(schedule->job_hosts.items);
    free(schedule->jobs.items);
}

#define PRINT(label, ...) snprintf((label).text, sizeof(label).text, __VA_ARGS__)

struct label schedule_host_name(const struct plan *plan, size_t host)
{
    struct label name;
    const size_t firsts[N_QUEUES] = {0, plan->hosts - plan->gpu_hosts, plan->hosts};
    enum queue queue = queue_of(plan, host);
    PRINT(name, "%c%04zu", "ngs"[queue], 1 + host - firsts[queue]);
    return name;
}

struct job_labels schedule_labels(const struct job *job)
{
    static const char *const programs[] = {"python3", "lmp", "gmx_mpi", "pw.x", "wrf.exe", "R"};
    struct job_labels labels = {.partition = job->is_shared ? "shared" : "normal",
                                .program = programs[job->user % COUNT_OF(programs)]};
    PRINT(labels.raw_id, "%u", job->id);
    labels.id = labels.raw_id;
    if (job->array)
        PRINT(labels.id, "%u_%u", job->array, job->task);
    PRINT(labels.user, "u%04u", job->user);
    PRINT(labels.uid, "%u", 20000 + job->user);
    PRINT(labels.account, "a%03u", 1 + (job->user - 1) / USERS_PER_ACCOUNT);
    PRINT(labels.name, "%s%u", job->array ? "sweep" : "case",
          (job->array ? job->array : job->id) % 5);
    PRINT(labels.cpus, "%u", job->first_cpu);
    if (job->n_cpus > 1)
        PRINT(labels.cpus, "%u-%u", job->first_cpu, job->first_cpu + job->n_cpus - 1);
    if (job->workload) {
        PRINT(labels.user, "%s", job->workload->user);
        PRINT(labels.uid, "%d", 20000 + *job->workload->user);
        PRINT(labels.account, "%s", job->workload->account);
        PRINT(labels.name, "%s", job->workload->name);
        labels.program = job->workload->program;
        labels.partition = job->n_gpus ? "gpu" : labels.partition;
    }
    return labels;
}
