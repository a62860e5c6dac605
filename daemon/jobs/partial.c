#include "daemon/jobs/partial.h"

#include "base/text.h"

/* Only a whole sample shows whether another job has the same GPU. */
static bool has_gpus(const struct job *job)
{
    const char *gpus = job_fact(job, "gpus");
    return gpus ? !text_equal(gpus, "none") : job_fact(job, "gpu_ids") != NULL;
}

bool partial_suits(const struct jobs *jobs)
{
    size_t n_sampled = 0;
    for (size_t i = 0; i < jobs->open.count; i++) {
        if (!job_needs_sample(&jobs->open.items[i]))
            continue;
        if (has_gpus(&jobs->open.items[i]))
            return false;
        n_sampled++;
    }
    return n_sampled && jobs->open.count - n_sampled >= JOBS_WITHOUT_CROWD;
}

static bool add_cpus(const struct job *job, struct cpulist *cpus)
{
    const char *list = job_fact(job, "cpus");
    return list && *list && cpulist_parse(cpus, list);
}

/* A job that begins may have no cpuset yet. It may get any CPU but those that one job has to
 * itself; a job that has every CPU of the others is not confined, and does not count. */
static void find_taken_cpus(const struct jobs *jobs, struct cpulist *taken)
{
    struct cpulist all = {0}, shared = {0};
    for (size_t i = 0; i < jobs->open.count; i++)
        add_cpus(&jobs->open.items[i], &all);
    for (size_t i = 0; i < jobs->open.count; i++) {
        struct cpulist own = {0};
        if (!add_cpus(&jobs->open.items[i], &own) || memcmp(&own, &all, sizeof own) == 0)
            continue;
        for (size_t word = 0; word < COUNT_OF(own.words); word++) {
            shared.words[word] |= taken->words[word] & own.words[word];
            taken->words[word] |= own.words[word];
        }
    }
    for (size_t word = 0; word < COUNT_OF(shared.words); word++)
        taken->words[word] &= ~shared.words[word];
}

void partial_find_others_cpus(const struct jobs *jobs, struct cpulist *others)
{
    struct cpulist own = {0};
    bool are_all_known = true;
    if (!partial_suits(jobs))
        return;
    for (size_t i = 0; i < jobs->open.count; i++) {
        const struct job *job = &jobs->open.items[i];
        if (!job_needs_sample(job) || add_cpus(job, &own))
            continue;
        if (!job->begins)
            return;
        are_all_known = false;
    }
    if (!are_all_known)
        find_taken_cpus(jobs, others);
    for (size_t word = 0; word < COUNT_OF(own.words); word++)
        others->words[word] = (are_all_known ? UINT64_MAX : others->words[word]) & ~own.words[word];
}
