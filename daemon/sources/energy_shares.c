#include "daemon/sources/energy_shares.h"

#include <stdlib.h>

#include "base/text.h"
#include "daemon/common/scan.h"

/* The weight of each column of /proc/stat: a busy CPU counts as three idle ones. */
static const uint64_t weights[] = {3, 3, 3, 1, 1, 3, 3, 1};

static const char *const keys[] = {"energy"};

int energy_shares_open(struct source *source, struct energy_shares *shares)
{
    /* One sample has no interval, and `jobstats run` does not know who else is on the node. */
    if (source_is_one_shot(source) || source_command_pid(source))
        return 0;
    source_mark(source, REC_MARK_PROGRAMMED, "job_energy", "%s", "");
    shares->table = source_table(source, "job_energy", keys, COUNT_OF(keys));
    return shares->table ? 0 : -EINVAL;
}

static size_t count_gpus(const char *list)
{
    size_t count = list && !text_equal(list, "none");
    while (count && (list = strchr(list, ',')) && *++list)
        count++;
    return count;
}

static bool list_jobs(struct energy_shares *shares, struct source_jobs jobs)
{
    if (!ARRAY_RESERVE(shares->jobs, jobs.count) || !ARRAY_RESERVE(shares->totals, jobs.count))
        return false;
    for (size_t i = 0; i < jobs.count; i++) {
        const struct source_job *job = &jobs.items[i];
        struct job_share *share = &shares->jobs.items[i];
        const char *cpus = rec_fact(job->facts, "cpus");
        *share = (struct job_share){.n_gpus = count_gpus(rec_fact(job->facts, "gpus"))};
        share->has_cpus = cpus && *cpus && cpulist_parse(&share->cpus, cpus);
        for (size_t j = 0; j < shares->totals.count && !share->was_open; j++) {
            share->was_open = shares->totals.items[j].serial == job->serial;
            share->joules = share->was_open ? shares->totals.items[j].joules : 0;
        }
    }
    shares->jobs.count = jobs.count;
    return true;
}

/* An interval may be shorter than a tick, so each CPU that is online weighs a little. */
static bool weigh_cpus(struct energy_shares *shares, const char *at)
{
    for (size_t cpu = 0; cpu < shares->cpus.count; cpu++)
        shares->cpus.items[cpu].weight = 0;
    for (; scan_literal(&at, "cpu"); at = scan_next_line(at)) {
        uint64_t cpu, ticks = 0, value;
        if (!text_is_digit(*at) || !scan_u64(&at, &cpu) || cpu >= CPULIST_MAX)
            continue;
        if (!ARRAY_RESERVE(shares->cpus, cpu + 1))
            return false;
        shares->cpus.count = cpu < shares->cpus.count ? shares->cpus.count : cpu + 1;
        for (size_t i = 0; i < COUNT_OF(weights) && scan_u64(&at, &value); i++)
            ticks += weights[i] * value;
        struct cpu_weight *last = &shares->cpus.items[cpu];
        *last =
            (struct cpu_weight){ticks, ticks > last->ticks ? (double)(ticks - last->ticks) : 1e-3};
    }
    return true;
}

static bool holds(const struct job_share *job, size_t cpu, bool is_taken)
{
    return job->was_open && (job->has_cpus ? cpulist_has(&job->cpus, cpu) : !is_taken);
}

/* Jobs whose CPUs are not known have those that no other job holds. */
static void give_to_holders(struct energy_shares *shares, size_t cpu, double joules)
{
    struct job_share *first = shares->jobs.items, *end = first + shares->jobs.count;
    size_t n_holders = 0, n_unconfined = 0;
    for (const struct job_share *job = first; job < end; job++) {
        n_holders += holds(job, cpu, true);
        n_unconfined += job->was_open && !job->has_cpus;
    }
    size_t count = n_holders ? n_holders : n_unconfined;
    for (struct job_share *job = first; count && job < end; job++)
        if (holds(job, cpu, n_holders))
            job->joules += joules / (double)count;
}

static void divide(struct energy_shares *shares, struct energy_used used)
{
    struct job_share *first = shares->jobs.items, *end = first + shares->jobs.count;
    double n_gpus = 0, weight = 0;
    for (const struct job_share *job = first; job < end; job++)
        n_gpus += job->was_open ? (double)job->n_gpus : 0;
    double by_gpus = n_gpus == 0 ? 0 : used.by_gpus < used.by_node ? used.by_gpus : used.by_node;
    for (struct job_share *job = first; n_gpus > 0 && job < end; job++)
        job->joules += job->was_open ? by_gpus * (double)job->n_gpus / n_gpus : 0;
    for (size_t cpu = 0; cpu < shares->cpus.count; cpu++)
        weight += shares->cpus.items[cpu].weight;
    for (size_t cpu = 0; weight > 0 && cpu < shares->cpus.count; cpu++)
        give_to_holders(shares, cpu,
                        (used.by_node - by_gpus) * shares->cpus.items[cpu].weight / weight);
}

int energy_shares_read(struct source *source, struct energy_shares *shares, struct energy_used used)
{
    if (!shares->table || !used.is_known)
        return 0;
    struct source_jobs jobs = source_jobs(source);
    const char *stat = jobs.count ? source_proc_stat(source) : "";
    if (!stat)
        return -errno;
    if (!list_jobs(shares, jobs) || !weigh_cpus(shares, stat))
        return source_no_memory(source);
    divide(shares, used);
    shares->totals.count = jobs.count;
    for (size_t i = 0; i < jobs.count; i++) {
        struct rec_row row;
        double joules = shares->jobs.items[i].joules, millijoules = 1000 * joules;
        shares->totals.items[i] = (struct job_total){jobs.items[i].serial, joules};
        if (millijoules < 0x1p63 && source_samples_job(source, &jobs.items[i]) &&
            source_row(source, shares->table, jobs.items[i].id, &row))
            rec_row_set(row, 0, (uint64_t)millijoules);
    }
    return 0;
}

void energy_shares_free(struct energy_shares *shares)
{
    free(shares->jobs.items);
    free(shares->totals.items);
    free(shares->cpus.items);
}
