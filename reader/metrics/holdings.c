#include "reader/metrics/holdings.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "record/catalog.h"

#define MOST_NODES 1e7
#define MOST_SECONDS 4e9

/* Shares of a whole number come out a little off it. */
#define ROUNDING 1e-6

/* Slurm gives a job that has no limit all of the node's memory as its limit. */
#define WHOLE_MEMORY 0.97

double job_number(const struct js_run *run, const char *name)
{
    const char *text = js_run_fact(run, name);
    double number;
    return text && text_to_double(text, &number) && number >= 0 && isfinite(number) ? number : NAN;
}

static double positive_number(const struct js_run *run, const char *name)
{
    double number = job_number(run, name);
    return number > 0 ? number : NAN;
}

static size_t count_nodes(const struct js_run *run)
{
    const char *list = js_run_fact(run, "node_list");
    double nodes = job_number(run, "nodes");
    if (isnan(nodes) && list)
        nodes = hostlist_count(list, NULL);
    return nodes > (double)run->info.n_hosts && nodes < MOST_NODES ? (size_t)nodes
                                                                   : run->info.n_hosts;
}

struct job_facts job_facts_read(const struct js_run *run)
{
    const char *state = js_run_fact(run, "state");
    double span = run->info.start ? fmax(0, (double)(run->info.end - run->info.start) / 1e9) : 0;
    double elapsed = positive_number(run, "elapsed");
    struct job_facts facts = {.n_nodes = count_nodes(run),
                              .elapsed = span,
                              .was_resized = run->record.accounting.facts[ACCOUNTING_CPU_SECONDS],
                              .cores = positive_number(run, "cores"),
                              .memory_request = positive_number(run, "memory_request"),
                              .gpu_count = job_number(run, "gpu_count")};
    /* The accounting of a job that had not ended is older than its samples, unless it stands still.
     */
    bool is_final =
        state ? !catalog_matches("RUNNING SUSPENDED PENDING", state) : !run->info.running;
    bool stands_still = state && text_equal(state, "SUSPENDED") && !run->has_end;
    facts.has_length = elapsed < MOST_SECONDS && is_final;
    if (elapsed < MOST_SECONDS && (is_final || stands_still || elapsed > span))
        facts.elapsed = elapsed;
    /* Samples may miss some of a job that was suspended. */
    const struct accounting_record *record = &run->record.accounting;
    if (facts.has_length && record->start && record->end)
        span = fmax(span, (double)(record->end - record->start) / 1e9);
    if (span - facts.elapsed > hook_seconds(span))
        facts.suspended = span - facts.elapsed;
    return facts;
}

/* The charge is shared out as the cpusets are. They are larger than it where the scheduler counts
 * cores and not threads, or confines nothing. */
static double charged_cpus(const struct js_run *run, const struct job_facts *facts, double bound)
{
    double all_bound =
        (double)run->n_bound_cpus * (double)facts->n_nodes / (double)run->n_bound_hosts;
    /* If hosts are missing, they may simply have had fewer. */
    bool fits = run->n_bound_hosts < facts->n_nodes && all_bound < 1.5 * facts->cores;
    return isnan(facts->cores) || fits ? bound : bound * facts->cores / all_bound;
}

static void count_cpus(struct holding *held, const struct js_run *run,
                       const struct job_facts *facts, const struct host_evidence *evidence)
{
    const struct timeline *timeline = evidence->timeline;
    const struct sample_counts *counts = &timeline->counts;
    double recorded = evidence->n_recorded_cpus ? (double)evidence->n_recorded_cpus : NAN;
    double share = facts->cores / (double)facts->n_nodes;
    if (timeline->owner.has_cpus) {
        held->allowed = (double)cpulist_count(&timeline->owner.cpus);
        held->cpus = charged_cpus(run, facts, held->allowed);
    } else if (evidence->ran_nothing) { /* it had no cgroup here, but has the CPUs that are left */
        double left = (facts->cores - (double)run->n_bound_cpus) /
                      (double)(facts->n_nodes - run->n_bound_hosts);
        held->cpus = held->allowed = left >= 1 ? left : share;
    } else if (!isnan(share) && (evidence->has_own_time || counts->node_cpus)) {
        held->cpus = evidence->has_own_time ? share : fmin(share, recorded);
        held->allowed = fmax(recorded, held->cpus);
    } else { /* as TACC Stats has it, whose jobs have whole nodes */
        held->cpus = held->allowed = recorded;
        held->is_shared = counts->shared;
    }
    held->node_cpus =
        fmax(timeline->owner.has_cpus ? (double)counts->node_cpus : recorded, held->allowed);
}

static void count_cores(struct holding *held, const struct job_facts *facts,
                        const struct host_evidence *evidence)
{
    const struct timeline *timeline = evidence->timeline;
    double threads = fmax(1, (double)timeline->counts.n_threads);
    held->may_be_whole =
        held->allowed >= held->node_cpus && held->cpus * threads + ROUNDING >= held->node_cpus;
    /* A cpuset of the whole node may also be that of a job that is not confined at all. */
    bool is_own_set =
        held->allowed < held->node_cpus || rec_fact(timeline->span->facts, "own_cpuset");
    held->is_confined = held->allowed <= held->cpus * (is_own_set ? threads : 1) + ROUNDING;
    if (held->is_confined) {
        held->cores = timeline->counts.own_cores ? (double)timeline->counts.own_cores
                                                 : ceil(held->allowed / threads);
    } else if (threads > 1 && facts->n_nodes > 1) { /* only the sum over the nodes is a bound */
        held->cores = held->cpus / threads;
        held->cores_bound = JS_LOWER_BOUND;
    } else if (threads == 1 || evidence->busy_cpus >= 0.99 * held->cpus) {
        held->cores = held->cpus;
    } else { /* the charge may count threads or cores */
        held->cores = ceil(held->cpus / threads - ROUNDING);
        held->cores_bound = held->cpus > held->cores ? JS_LOWER_BOUND : JS_EXACT;
    }
}

/* Accounting gives only the sum over the nodes, and not whether it was by node or by CPU. */
static void count_memory(struct holding *held, const struct job_facts *facts,
                         const struct host_evidence *evidence)
{
    double all = facts->memory_request, limit = evidence->memory_limit;
    if (isnan(all) || (limit <= all && !(limit > WHOLE_MEMORY * evidence->node_memory))) {
        held->memory = limit;
        return;
    }
    double by_node = all / (double)facts->n_nodes, by_cpu = all * held->cpus / facts->cores;
    bool knows_cpus = held->allowed < held->node_cpus ||
                      (held->is_confined && evidence->timeline->owner.has_cpus);
    bool is_uneven = knows_cpus && fabs(by_cpu / by_node - 1) > ROUNDING;
    held->least_memory = fmin(by_node, by_cpu);
    held->memory = is_uneven ? fmax(by_node, by_cpu) : by_node;
    /* Unless they were nearly full, some nodes may have had many times as much as others. */
    if (held->is_even_share && !(by_node >= 0.9 * evidence->node_memory))
        held->memory = NAN;
    else if (facts->n_nodes > 1)
        held->memory_bound = held->is_even_share ? JS_ESTIMATE
                             : is_uneven         ? JS_UPPER_BOUND
                                                 : JS_EXACT;
    else
        held->memory = all;
}

/* The sum over a resized job's nodes of the time that it ran there. */
static double node_seconds(const struct js_run *run, const struct job_facts *facts)
{
    double sum = 0;
    for (const struct span *span = run->spans; span < run->spans + run->info.n_hosts; span++)
        sum += span->info.has_begin && span->info.has_end && !rec_fact(span->facts, "began_unseen")
                   ? fmax(0, (double)(span->info.end - span->info.start) / 1e9 - facts->suspended)
                   : facts->elapsed;
    return sum;
}

struct holding holding_read(const struct js_run *run, const struct job_facts *facts,
                            const struct host_evidence *evidence)
{
    struct holding held = {.gpus = facts->gpu_count / (double)facts->n_nodes};
    /* Files with no topology are of whole nodes. */
    held.has_unknown_gpus = !evidence->timeline->span->is_node &&
                            evidence->timeline->counts.node_cpus &&
                            !rec_fact(evidence->timeline->span->facts, "gpus");
    count_cpus(&held, run, facts, evidence);
    count_cores(&held, facts, evidence);
    if (facts->was_resized && !held.is_confined && run->info.n_hosts == facts->n_nodes) {
        held.cpus = job_number(run, "cpu_seconds") / node_seconds(run, facts);
        count_cores(&held, facts, evidence);
    }
    held.is_even_share = facts->n_nodes > 1 && !held.is_confined && !isnan(held.cpus);
    held.is_estimate = held.is_even_share && facts->was_resized && facts->suspended > 0;
    double threads = (double)evidence->timeline->counts.n_threads;
    held.needs_all_hosts =
        held.is_even_share && !(fabs(held.cpus * threads - held.node_cpus) < ROUNDING);
    held.is_unknown = held.needs_all_hosts && run->info.n_hosts < facts->n_nodes;
    count_memory(&held, facts, evidence);
    return held;
}
