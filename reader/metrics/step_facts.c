#include "reader/metrics/step_facts.h"

#include <sys/param.h>

#include "base/text.h"
#include "reader/runs/run.h"

enum {
    MOST_PEERS = 128
};

static const struct work_list *list_of(const struct job_case *job, enum work_kind kind)
{
    return &job->work->totals.lists[kind];
}

static double length_of(const struct work_item *item)
{
    return item->start ? (double)(item->end - item->start) / 1e9 : NAN;
}

static double overlap(const struct work_item *a, const struct work_item *b)
{
    return fmax(0, (double)(MIN(a->end, b->end) - MAX(a->start, b->start)) / 1e9);
}

/* The job's script lasts through all steps, so it takes from none. If steps ran at once, or some
 * were not kept, this errs on the short side. */
bool step_cache_make(struct step_cache *cache, const struct job_case *job, struct arena *memory)
{
    const struct work_item *steps = list_of(job, WORK_STEP)->all.items;
    size_t count = list_of(job, WORK_STEP)->all.count, n_real = job->work->n_real_steps;
    bool has_all = job->quality->n_steps <= n_real && !step_named(job, "other");
    if (!(cache->alone = arena_alloc(memory, count + 1, sizeof *cache->alone)))
        return false;
    for (size_t i = 0; i < count; i++) {
        cache->alone[i] += has_all ? length_of(&steps[i]) : NAN;
        for (size_t j = i + 1; j < n_real && steps[j].start < steps[i].end; j++) {
            cache->alone[i] -= text_is_digit(*steps[j].step) * overlap(&steps[i], &steps[j]);
            cache->alone[j] -= text_is_digit(*steps[i].step) * overlap(&steps[i], &steps[j]);
        }
    }
    return true;
}

const struct work_item *step_named(const struct job_case *job, const char *name)
{
    const struct work_list *steps = list_of(job, WORK_STEP);
    for (size_t i = 0; i < steps->all.count; i++)
        if (text_equal(steps->all.items[i].step, name))
            return &steps->all.items[i];
    return NULL;
}

const struct work_kill *step_kill(const struct job_case *job)
{
    static const struct work_kill none;
    const struct work_kill *kill = &job->work->totals.first_kill;
    return !job->only_step || text_equal(job->only_step, kill->step) ? kill : &none;
}

/* Slurm's tasks have numbers, and mpirun's ranks do not. */
static bool has_mpirun(const struct job_case *job, const struct work_item *step)
{
    const struct work_list *ranks = list_of(job, WORK_RANK);
    for (size_t i = 0; i < ranks->all.count; i++)
        if (!text_is_digit(*ranks->all.items[i].rank) &&
            text_equal(ranks->all.items[i].step, step->step))
            return true;
    return false;
}

static double of_step(const struct job_case *job, const struct work_item *step, enum fact fact)
{
    /* The waits and the calls stop at the sampler's last look. */
    double length = length_of(step);
    double scale = 2 * step->seen_seconds >= length ? fmax(1, length / step->seen_seconds) : NAN;
    double alone = job->steps->alone[step - list_of(job, WORK_STEP)->all.items];
    switch (fact) {
    case FACT_STEP_ELAPSED:
        return length;
    case FACT_STEP_ALONE:
        return alone < 0 ? 0 : alone;
    case FACT_STEP_TIME_AFTER:
        return (double)(job->run->info.end - step->end) / 1e9;
    case FACT_STEP_BY_SRUN:
        return text_is_digit(*step->step);
    case FACT_STEP_HAS_MPIRUN:
        return has_mpirun(job, step);
    case FACT_STEP_NODES:
        return (double)step->n_hosts;
    case FACT_STEP_RANKS:
        return (double)step->n_ranks;
    case FACT_STEP_PROCESSES:
        return step->work.processes;
    case FACT_STEP_THREADS:
        return step->work.threads;
    case FACT_STEP_BUSY_THREADS:
        return step->busy_threads;
    case FACT_STEP_CPUS:
        return step->cpus;
    case FACT_STEP_THREAD_CPUS:
        return step->work.cpus;
    case FACT_STEP_CPU_TIME:
        return step->work.cpu_seconds;
    case FACT_STEP_SYSTEM_TIME:
        return step->system_seconds;
    case FACT_STEP_CPU_WAIT:
        return scale * step->work.cpu_wait_seconds;
    case FACT_STEP_IO_WAIT:
        return scale * step->work.io_wait_seconds;
    case FACT_STEP_CALLS:
        return step->work.read_calls + step->work.write_calls;
    case FACT_STEP_BYTES:
        return step->work.read_bytes + step->work.write_bytes;
    default:
        return step->oom_kills;
    }
}

static double count_on_same_cpus(const struct job_case *job, const struct work_item *rank)
{
    const struct work_list *ranks = list_of(job, WORK_RANK);
    double count = isnan(rank->first_cpu) ? NAN : 0;
    ARRAY_EACH (other, ranks->all)
        count += other->first_cpu == rank->first_cpu && other->work.cpus == rank->work.cpus &&
                 text_equal(other->host, rank->host) && 2 * overlap(other, rank) >= length_of(rank);
    return count;
}

static double of_rank(const struct job_case *job, const struct work_item *rank, enum fact fact)
{
    switch (fact) {
    case FACT_RANK_ELAPSED:
        return rank->seen_seconds;
    case FACT_RANK_BUSY_THREADS:
        return rank->busy_threads;
    case FACT_RANK_THREAD_CPUS:
        return rank->work.cpus;
    case FACT_RANKS_ON_ITS_CPUS:
        return count_on_same_cpus(job, rank);
    case FACT_RANK_CPU_TIME:
        return rank->work.cpu_seconds;
    case FACT_RANK_CPU_WAIT:
        return rank->work.cpu_wait_seconds;
    case FACT_RANK_IO_WAIT:
        return rank->work.io_wait_seconds;
    default:
        return rank->work.read_bytes + rank->work.write_bytes;
    }
}

double step_fact(const struct job_case *job, enum fact fact)
{
    const struct work_kill *kill = step_kill(job);
    switch (fact) {
    case FACT_KILLED_AFTER:
        return kill->time ? fmax(0, (double)(kill->time - judge_start(job)) / 1e9) : NAN;
    case FACT_KILLED_MEMORY:
        return kill->time ? kill->resident : NAN;
    case FACT_STEPS_ALIKE:
        return (double)job->n_steps_alike;
    case FACT_ONE_STEP:
        return job->only_step != NULL;
    default:
        if (fact >= FACT_RANK_ELAPSED)
            return job->rank ? of_rank(job, job->rank, fact) : NAN;
        /* Accounting misses the CPU time of a step that was killed. */
        return job->step && job->step->n_hosts ? of_step(job, job->step, fact) : NAN;
    }
}

const char *step_text(const struct job_case *job, enum fact fact)
{
    switch (fact) {
    case FACT_PROGRAM:
        return job->work->program ? job->work->program : "";
    case FACT_STEP:
        return job->step && work_is_real_step(job->step->step) ? job->step->step : "";
    case FACT_STEP_PROGRAM:
        return job->step ? job->step->program : "";
    case FACT_RANK:
        return job->rank ? job->rank->rank : "";
    default:
        return step_kill(job)->program;
    }
}

struct range sum_of_steps(const struct job_case *job, const struct formula *node)
{
    struct step_cache *cache = job->steps;
    for (size_t i = 0; i < cache->n_sums; i++)
        if (cache->sums[i].node == node)
            return cache->sums[i].sum;
    const struct work_list *steps = list_of(job, WORK_STEP);
    struct job_case one = *job;
    struct range sum = {0};
    one.rank = NULL;
    for (size_t i = 0; i < steps->all.count; i++) {
        one.step = &steps->all.items[i];
        struct range more = judge_figure(&one, node, NULL);
        if (!isnan(more.value))
            sum = (struct range){sum.value + more.value, sum.low + more.low, sum.high + more.high};
    }
    if (cache->n_sums < COUNT_OF(cache->sums)) {
        cache->sums[cache->n_sums].node = node;
        cache->sums[cache->n_sums++].sum = sum;
    }
    return sum;
}

/* The ranks of one mpirun lie in several steps, and those of several may lie in one. */
static bool are_peers(const struct work_item *rank, const struct work_item *other)
{
    return (text_is_digit(*rank->rank) ? text_equal(rank->step, other->step)
                                       : !text_is_digit(*other->rank)) &&
           2 * overlap(rank, other) >= length_of(rank);
}

static int by_value(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

/* Each rank asks, so of many ranks it takes a sample, at growing distances. */
double median_of_other_ranks(const struct job_case *job, const struct formula *node)
{
    const struct work_list *ranks = list_of(job, WORK_RANK);
    struct job_case other = *job;
    double values[MOST_PEERS];
    size_t count = 0;
    for (size_t distance = 1; job->rank && distance < ranks->all.count;
         distance += 1 + distance / 6) {
        size_t own = (size_t)(job->rank - ranks->all.items);
        const size_t places[] = {own - distance, own + distance};
        for (size_t side = 0; side < 2 && count < MOST_PEERS; side++) {
            if (places[side] >= ranks->all.count)
                continue;
            other.rank = &ranks->all.items[places[side]];
            values[count] =
                are_peers(job->rank, other.rank) ? judge_figure(&other, node, NULL).value : NAN;
            count += !isnan(values[count]);
        }
    }
    array_sort(values, count, sizeof *values, by_value);
    return count ? values[(count - 1) / 2] : NAN;
}
