#include "reader/metrics/figures.h"

#include <math.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "record/catalog.h"

/* Prologs and epilogs make the samples span a little more than the scheduler's elapsed time. */
#define HOOK_SECONDS 60
#define HOOK_SHARE 0.02

/* The share of a run that a host's samples may miss, and still speak for it. */
#define TOLERATED_ABSENCE 0.1

#define MOST_NODES 1e7
#define MOST_SECONDS 4e9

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
                              .cores = positive_number(run, "cores"),
                              .memory_request = positive_number(run, "memory_request")};
    /* The accounting of a job that had not ended is older than its samples. */
    bool is_final =
        state ? !catalog_matches("RUNNING SUSPENDED PENDING", state) : !run->info.running;
    if (elapsed < MOST_SECONDS && (is_final || elapsed > span))
        facts.elapsed = elapsed;
    if (span - facts.elapsed > fmax(HOOK_SECONDS, HOOK_SHARE * span))
        facts.suspended = span - facts.elapsed;
    return facts;
}

/* The CPUs that the job was bound to; else, for a job whose own time is known, its share of those
 * that it was granted; else all of the host's. */
static void count_cores(struct host_figures *figures, const struct host_totals *totals,
                        const struct job_facts *facts, const struct timeline *timeline)
{
    bool has_own_time = false;
    for (size_t i = 0; i < totals->types.count; i++) {
        const struct type_totals *type = totals->types.items[i];
        has_own_time |= text_equal(type->name, "job");
        if (type->per_cpu)
            figures->cores = fmax(figures->cores, (double)type->devices.count);
    }
    if (timeline->owner.has_cpus)
        figures->cores = (double)cpulist_count(&timeline->owner.cpus);
    else if (!isnan(facts->cores) && has_own_time)
        figures->cores = facts->cores / (double)facts->n_nodes;
    else
        figures->cores_shared = timeline->counts.shared;
}

static bool is_partial(const struct js_run *run, const struct job_facts *facts,
                       const struct timeline *timeline)
{
    const struct span *span = timeline->span;
    const struct sample_counts *counts = &timeline->counts;
    if (span->info.has_begin && span->info.has_end && !counts->n_reboots && run->info.n_hosts > 1)
        return false;
    double seconds = (double)(counts->last_time - counts->first_time) / 1e9;
    double run_seconds = facts->elapsed + facts->suspended;
    double unmarked = (double)span->interval / 1e9 * (!span->info.has_begin + !span->info.has_end);
    return run_seconds - seconds >
           fmax(TOLERATED_ABSENCE * run_seconds, fmax(unmarked, HOOK_SECONDS));
}

/* Only the sampler of `jobstats run` knows how well it could follow the command's memory. */
static void bound_memory(struct signal_reading *memory, const struct span *span)
{
    const char *bound = rec_fact(span->facts, "memory_bound");
    if (!bound || !memory->known)
        return;
    bool is_lower = text_equal(bound, "lower");
    memory->bound |= is_lower ? JS_LOWER_BOUND : JS_ESTIMATE;
    memory->note = is_lower ? "processes took and freed memory between two readings"
                            : "it is the kernel's peak, which may include mapped files";
}

bool figures_read(struct host_figures *figures, struct host_totals *totals,
                  const struct js_run *run, const struct timeline *timeline, struct grid grid)
{
    const struct definitions *definitions = totals->plan->definitions;
    const struct sample_counts *counts = &timeline->counts;
    const struct js_host_info *host = &timeline->span->info;
    struct job_facts facts = job_facts_read(run);
    /* The levels in a begin sample are from before the job ran. */
    bool only_begins = counts->n_samples == 1 && host->has_begin && !host->has_end;
    figures->readings = calloc(definitions->signals.count + 1, sizeof *figures->readings);
    if (!figures->readings ||
        (!only_begins && !signals_read(totals, counts->shared, grid, figures->readings)))
        return false;
    bound_memory(&figures->readings[signal_index(definitions, "memory")], timeline->span);
    count_cores(figures, totals, &facts, timeline);
    figures->memory_request = facts.memory_request / (double)facts.n_nodes;
    figures->has_data = counts->n_samples > 1;
    figures->partial = !figures->has_data || is_partial(run, &facts, timeline);
    for (size_t i = 0; i < definitions->signals.count; i++) {
        const struct signal *signal = &definitions->signals.items[i];
        struct signal_reading *reading = &figures->readings[i];
        if (!reading->known) {
            reading->note = signal_why_unknown(signal, timeline, reading);
        } else if (facts.suspended > 0 && !signal->goes_on) {
            /* Its work was done in the time that it ran. Whoever ran meanwhile had its CPUs. */
            reading->whole.seconds = fmin(reading->whole.seconds, facts.elapsed);
            reading->shared |= reading->per_cpu && counts->shared;
        }
    }
    return true;
}
