#include "bench/site/speed.h"

#include <math.h>

#include "bench/cluster/noise.h"
#include "bench/site/files.h"

#define OLDER_MODEL_SPEED 0.8

static bool is_older_model(const struct plan *plan, size_t host)
{
    return plan->older_every && (host + 1) % plan->older_every == 0;
}

/* They lie evenly among all hosts, each in the middle of its part. */
static bool is_slow(const struct plan *plan, size_t host, int64_t time)
{
    uint64_t seconds = (uint64_t)(time / NS_PER_SECOND) - plan->start;
    for (size_t i = 0; i < plan->slow_hosts; i++)
        if (host == (plan->hosts + plan->shared_hosts) * (2 * i + 1) / (2 * plan->slow_hosts))
            return seconds >= plan->slow_since && (!plan->slow_until || seconds < plan->slow_until);
    return false;
}

double speed_factor(const struct plan *plan, const struct job *job, size_t host, enum slowness kind)
{
    double factor = is_older_model(plan, host) ? OLDER_MODEL_SPEED : 1;
    if (plan->slow_in & kind && is_slow(plan, host, job->start))
        factor *= 1 - (double)plan->slow_percent / 100;
    if (!plan->noise)
        return factor;
    uint64_t random = plan->seed << 48 ^ (uint64_t)job->id << 18 ^ host << 2 ^ kind;
    double radius = sqrt(-2 * log(1 - noise_between(&random, 0, 1)));
    return factor *
           exp((double)plan->noise / 100 * radius * cos(noise_between(&random, 0, 2 * M_PI)));
}

struct rec_facts speed_host_facts(const struct plan *plan, size_t host, struct arena *memory)
{
    if (!plan->describe && !plan->older_every)
        return (struct rec_facts){0};
    size_t n_cpus = host < plan->hosts ? plan->cpus : plan->shared_cpus;
    const struct rec_fact facts[] = {
        {"cluster", plan->cluster},
        {"cpu", is_older_model(plan, host) ? "Simulated CPU 1" : "Simulated CPU 2"},
        {"topology", arena_printf(memory, "CPUs 0-%zu; NUMA nodes 0; first core 0", n_cpus - 1)}};
    const struct rec_fact *copy = arena_copy(memory, facts, COUNT_OF(facts), sizeof *facts);
    need(copy && facts[2].value, "memory");
    return (struct rec_facts){copy, COUNT_OF(facts)};
}
