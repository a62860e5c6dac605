#include "reader/metrics/coverage.h"

#include <math.h>

/* The share of a run that a host's samples may miss, and still speak for it. */
#define TOLERATED_ABSENCE 0.1

/* The samples of a running job may be on their way for so long. */
#define SHIPPING_SECONDS 300

/* A job that has only just begun has used less. */
#define STARTING_MEMORY 0x1p24

/* Less is lost in the rounding of accounting's times, and in any figure's own error. */
static double negligible(double seconds)
{
    return fmax(1.5, 0.01 * seconds);
}

struct coverage coverage_read(const struct js_run *run, const struct job_facts *facts,
                              const struct timeline *timeline, double suspended,
                              double first_memory)
{
    const struct span *span = timeline->span;
    const struct sample_counts *counts = &timeline->counts;
    double seen = (double)(counts->last_time - counts->first_time) / 1e9;
    double whole = facts->elapsed + facts->suspended, interval = (double)span->interval / 1e9;
    bool began_unseen = rec_fact(span->facts, "began_unseen");
    bool has_begin = span->info.has_begin && !began_unseen, has_end = span->info.has_end;
    bool is_cut = !facts->has_length &&
                  (began_unseen || (span->info.has_begin && !run->has_end && !run->info.running));
    /* A job with no end lasts until a neighbour's last sample, which is not its own. */
    double slack = run->info.running      ? interval + SHIPPING_SECONDS
                   : span->is_node        ? interval + negligible(whole)
                   : is_cut               ? fmax(interval, negligible(whole))
                   : has_begin && has_end ? hook_seconds(whole)
                                          : negligible(whole);
    struct coverage coverage = {whole - seen > slack ? whole : seen,
                                .in_gaps = (double)counts->gap_time / 1e9, .is_cut = is_cut};
    /* Version 0.1.0 gave an ordinary begin mark to a job that it found late. */
    const struct accounting_record *record = &run->record.accounting;
    bool was_under_way = first_memory > STARTING_MEMORY && record->start &&
                         (double)(span->info.start - record->start) / 1e9 > slack;
    /* A job's hooks may run on a node only for its steps, and then it did nothing else there. */
    bool is_marked = has_begin && !was_under_way && (has_end || run->info.running) &&
                     run->info.n_hosts > 1 &&
                     (has_end || (double)(run->info.end - span->info.end) / 1e9 <= slack);
    if (is_marked && (facts->was_resized || !facts->has_length))
        coverage.held = seen;
    coverage.share =
        facts->was_resized && whole - coverage.held > slack ? coverage.held / whole : 1;
    coverage.unseen = is_marked ? 0 : coverage.held - seen;
    coverage.may_be_less =
        facts->was_resized && run->info.n_hosts > 1 && !is_marked && !run->info.running;
    coverage.suspended = fmin(facts->suspended > 0 ? facts->suspended : fmax(suspended, 0), seen);
    double unmarked = interval * (!has_begin + !has_end);
    coverage.is_partial =
        counts->n_samples < 2 || coverage.is_cut ||
        coverage.unseen > fmax(TOLERATED_ABSENCE * whole, fmin(unmarked, whole / 2));
    return coverage;
}

/* The node's counters go on while a job is suspended. That is when it used no CPU time. */
static void leave_out_suspension(const struct coverage *coverage, struct signal_reading *reading)
{
    double still = reading->still.seconds, slack = negligible(coverage->held - coverage->suspended);
    if (still > 0)
        reading->whole.total = fmax(
            0, reading->whole.total - reading->still.total * fmin(1, coverage->suspended / still));
    if (still < coverage->suspended - slack && !reading->per_cpu)
        reading_weaken(reading, JS_UPPER_BOUND, "it includes time in which the job was suspended");
    else if (still > coverage->suspended + slack && reading->still.total > 0)
        reading_weaken(reading, JS_ESTIMATE, "it is not known when the job was suspended");
}

void coverage_apply(const struct coverage *coverage, const struct signal *signal, bool is_shared,
                    struct signal_reading *reading)
{
    double *seconds = &reading->whole.seconds, held = coverage->held;
    double missed = coverage->unseen + reading->missed_seconds;
    bool is_material = missed > negligible(held);
    reading->is_cut = coverage->is_cut;
    if (coverage->may_be_less)
        reading_weaken(reading, JS_LOWER_BOUND, "it is not known for how long the job had a node");
    reading->has_other_doubts = reading->bound;
    reading->unseen = is_material ? fmin(1, missed / held) : 0;
    if (is_material)
        reading_weaken(reading, JS_LOWER_BOUND, "part of the job was not recorded");
    /* There is no bound if the part that was seen is overstated, or the job's length is unknown.
     * That part's mean is then the best estimate. */
    bool has_no_bound = reading->bound == JS_ESTIMATE || coverage->is_cut;
    if (held - *seconds > negligible(held) && !(is_material && has_no_bound))
        *seconds =
            reading->is_gauge ? *seconds + reading->missed_seconds + held - reading->span : held;
    if (coverage->suspended <= 0 || signal->goes_on)
        return;
    /* Its work was done in the time that it ran. Whoever ran meanwhile had its CPUs. */
    *seconds = fmin(*seconds, held - coverage->suspended);
    reading->shared |= reading->per_cpu && is_shared;
    if (!reading->is_own && !reading->is_gauge)
        leave_out_suspension(coverage, reading);
}
