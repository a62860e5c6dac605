#include "reader/metrics/figures.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/metrics/calibration.h"

#define STALLED_SHARE 0.01

double course_stalled_for(struct course course, double share)
{
    const int64_t *times = course.grid.times;
    double after = 0, seconds_after = 0, before = 0, seconds_before = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < course.grid.n_intervals; i++) {
            double value = course.value(course.context, i),
                   seconds = (double)(times[i + 1] - times[i]) / 1e9;
            if (isnan(value))
                continue;
            if (pass) {
                double limit = share * before / seconds_before;
                if (value < limit && after < limit * seconds_after)
                    return seconds_after;
                before += value * seconds;
                seconds_before += seconds;
            }
            after += (pass ? -value : value) * seconds;
            seconds_after += pass ? -seconds : seconds;
        }
    }
    return 0;
}

static double rate_in(const void *intervals, size_t interval)
{
    const struct signal_part *part = (const struct signal_part *)intervals + interval;
    return part->total / part->seconds;
}

static double total_in_last(const struct signal_reading *reading, struct grid grid, double seconds)
{
    if (!reading->known || !reading->intervals || reading->bound || isnan(seconds))
        return NAN;
    double total = 0;
    for (size_t i = grid.n_intervals; i-- && seconds > 1e-3;) {
        total += reading->intervals[i].total;
        seconds -= (double)(grid.times[i + 1] - grid.times[i]) / 1e9;
    }
    return total;
}

static double peak_of(const struct signal_reading *reading)
{
    return reading->known ? reading->whole.peak : NAN;
}

static struct host_evidence find_evidence(const struct host_figures *figures,
                                          const struct host_totals *totals,
                                          const struct timeline *timeline)
{
    const struct signal_reading *cpu_time = figures_reading(figures, totals, "cpu_time");
    struct host_evidence evidence = {
        timeline,
        .has_own_time = cpu_time->is_own,
        .ran_nothing = ran_nothing(cpu_time, totals->interval),
        .busy_cpus = cpu_time->known ? cpu_time->whole.total / cpu_time->whole.seconds : NAN,
        .memory_limit = peak_of(figures_reading(figures, totals, "memory_limit")),
        .node_memory = peak_of(figures_reading(figures, totals, "memory_fitted"))};
    for (size_t i = 0; i < totals->types.count; i++) {
        const struct type_totals *type = totals->types.items[i];
        if (type->per_cpu && type->devices.count > evidence.n_recorded_cpus)
            evidence.n_recorded_cpus = type->devices.count;
    }
    return evidence;
}

/* The work of its cores is the job's only if no one else's is in it. Otherwise its CPU time stands
 * in, which is too much wherever two of its threads shared a core. */
static void check_core_work(struct host_figures *figures, const struct host_totals *totals)
{
    const struct signal_reading *cpu_time = figures_reading(figures, totals, "cpu_time");
    struct signal_reading *work = figures_reading(figures, totals, "core_work");
    struct holding *held = &figures->held;
    double noise = 0.002 * held->cores * cpu_time->whole.seconds;
    if (work->known && !work->shared && held->is_confined && !work->lacks_rates &&
        work->whole.total <= 1.02 * cpu_time->whole.total + noise)
        return;
    const struct signal_reading *lack =
        cpu_time->known ? figures_reading(figures, totals, "core_time") : cpu_time;
    *work =
        (struct signal_reading){.note = lack->known ? "its cores' work is not known" : lack->note,
                                .unrecorded = lack->unrecorded};
    if (held->is_confined && held->allowed > held->cores)
        held->cores_bound = JS_LOWER_BOUND;
    held->is_unknown |= held->is_estimate && cpu_time->bound;
    /* Some of the work, over some of the cores, says nothing. */
    if (held->is_estimate || (held->cores_bound && cpu_time->bound))
        held->cores_bound = JS_ESTIMATE;
}

/* With no cgroup, only hooks tell of other jobs on the node, and they may have been missed. */
static void doubt_part_of_node(struct host_figures *figures, const struct host_totals *totals,
                               const struct timeline *timeline)
{
    struct signal_reading *cpu_time = figures_reading(figures, totals, "cpu_time");
    if (cpu_time->is_own || timeline->owner.has_cpus || figures->held.may_be_whole ||
        !(figures->held.cpus < figures->held.node_cpus))
        return;
    if (cpu_time->bound || timeline->counts.n_gaps)
        cpu_time->shared = figures_reading(figures, totals, "memory")->shared = true;
    else if (cpu_time->known)
        reading_weaken(cpu_time, JS_UPPER_BOUND, "it is that of the whole node");
}

static void complete_readings(struct host_figures *figures, const struct definitions *definitions,
                              const struct timeline *timeline)
{
    for (size_t i = 0; i < definitions->signals.count; i++) {
        const struct signal *signal = &definitions->signals.items[i];
        struct signal_reading *reading = &figures->readings[i];
        if (reading->known) {
            coverage_apply(&figures->coverage, signal, timeline->counts.shared, reading);
        } else {
            reading->unrecorded |= !reading->note && figures->has_data;
            reading->note = signal_why_unknown(signal, timeline, reading);
        }
    }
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
        (!only_begins && !signals_read(totals, counts, grid, figures->readings)))
        return false;
    const struct signal_reading *frozen = figures_reading(figures, totals, "suspended_time");
    figures->has_data = counts->n_samples > 1;
    figures->coverage =
        coverage_read(run, &facts, timeline, frozen->whole.total, totals->memory_totals.at_first);
    complete_readings(figures, definitions, timeline);
    calibration_apply(figures, totals);
    struct host_evidence evidence = find_evidence(figures, totals, timeline);
    figures->held = holding_read(run, &facts, &evidence);
    check_core_work(figures, totals);
    const struct signal_reading *cpu_time = figures_reading(figures, totals, "cpu_time");
    figures->stalled_seconds =
        cpu_time->known && cpu_time->intervals && !cpu_time->bound && !cpu_time->shared
            ? course_stalled_for((struct course){grid, rate_in, cpu_time->intervals}, STALLED_SHARE)
            : NAN;
    figures->suspended_in_stall =
        frozen->whole.total > 0 ? total_in_last(frozen, grid, figures->stalled_seconds) : NAN;
    doubt_part_of_node(figures, totals, timeline);
    memory_conclude(figures, totals, run, timeline);
    return true;
}
