#include "reader/metrics/signals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FULL_COVERAGE 0.99

enum {
    LOSING_CORRECTIONS = 1U << JS_REPROGRAMMED | 1U << JS_SATURATED | 1U << JS_UNSCHEDULED
};

struct term_time {
    double known_seconds, wanted_seconds;
    uint32_t corrections;
};

/* One recipe being judged. */
struct recipe_assessment {
    const struct host_totals *totals;
    const struct type_totals *type;
    struct recipe_totals *sums;
    ARRAY(struct term_time) terms;
    struct signal_reading reading;
    const struct signal_reading *cpu_time; /* as far as it is known yet */
    double device_squares;
    bool rules_out; /* the signal cannot be had, by later recipes either */
};

static double seconds_between(int64_t from, int64_t to)
{
    return (double)(to - from) / 1e9;
}

void reading_weaken(struct signal_reading *reading, enum js_bound bound, const char *why)
{
    if (bound & ~reading->bound && !reading->note)
        reading->note = why;
    reading->bound |= bound;
}

/* Whether the type has what the recipe needs, all of one kind. */
static bool has_terms(struct recipe_assessment *work)
{
    const struct recipe *recipe = work->sums->recipe;
    for (size_t i = 0; i < recipe->n_terms; i++) {
        if (work->sums->keys[i] >= 0)
            continue;
        if (!recipe->terms[i].optional)
            return false;
        reading_weaken(&work->reading,
                       recipe->terms[i].weight < 0 ? JS_UPPER_BOUND : JS_LOWER_BOUND,
                       "not all of its parts were counted");
    }
    return recipe_has_one_kind(work->type, work->sums, &work->reading.is_gauge);
}

static void assess_counter(struct recipe_assessment *work, const struct js_series *series,
                           size_t term)
{
    struct signal_reading *reading = &work->reading;
    struct term_time *found = &work->terms.items[term];
    /* CPUs should all count all the time. Mounts and the like may come and go. */
    bool should_count = reading->per_cpu || series->corrections & LOSING_CORRECTIONS;
    found->known_seconds += series->seconds;
    found->wanted_seconds +=
        should_count ? seconds_between(work->totals->first, work->totals->last) : series->seconds;
    found->corrections |= series->corrections;
    if (series->seconds <= 0) {
        if (should_count || series->has_values || series->corrections)
            reading_weaken(reading, JS_LOWER_BOUND, "some counters gave no count");
        return;
    }
    reading->whole.seconds = fmax(reading->whole.seconds, series->seconds);
    if (series->corrections & 1U << JS_TOO_FAST)
        reading_weaken(reading, JS_ESTIMATE, "a counter rose faster than the hardware can");
    if (series->coverage < FULL_COVERAGE)
        reading_weaken(reading, JS_ESTIMATE,
                       "the counters ran for part of the time, and were scaled up");
    reading_weaken(reading,
                   work->sums->recipe->terms[term].weight < 0 && series->bound ? JS_ESTIMATE
                                                                               : series->bound,
                   series->bound == JS_LOWER_BOUND ? "part of the job was not recorded"
                                                   : "this CPU's events do not count it exactly");
}

/* NaN if it has none. */
static double device_total(struct recipe_assessment *work, size_t device)
{
    const struct recipe_totals *sums = work->sums;
    double total = NAN;
    for (size_t term = 0; term < sums->recipe->n_terms; term++) {
        if (sums->keys[term] < 0)
            continue;
        struct js_series series =
            totals_series(work->totals, work->type, device, (size_t)sums->keys[term]);
        if (work->reading.is_gauge && series.has_values)
            return sums->devices.items[device].total;
        if (!work->reading.is_gauge)
            assess_counter(work, &series, term);
        if (series.seconds > 0)
            total = (isnan(total) ? 0 : total) +
                    sums->recipe->terms[term].weight * (double)series.total;
    }
    return total;
}

/* Why too little was counted to say anything, or NULL. One good optional term is enough. */
static const char *why_too_little(const struct recipe_assessment *work)
{
    const struct recipe *recipe = work->sums->recipe;
    double least = work->reading.bound & JS_UPPER_BOUND ? LEAST_FOR_AN_ESTIMATE : LEAST_FOR_A_BOUND;
    uint32_t corrections = 0;
    bool any_good = false, lacks_needed = false;
    for (size_t i = 0; i < recipe->n_terms; i++) {
        const struct term_time *term = &work->terms.items[i];
        bool good = term->known_seconds > 0 && term->known_seconds >= least * term->wanted_seconds;
        any_good |= good;
        lacks_needed |= !good && !recipe->terms[i].optional && term->wanted_seconds > 0;
        corrections |= term->corrections;
    }
    if (any_good && !lacks_needed)
        return NULL;
    if (corrections & 1U << JS_REPROGRAMMED)
        return "its counters were set to other events during the job";
    if (corrections & 1U << JS_SATURATED)
        return "its counters stuck at their maximum";
    return corrections ? "too few of its counters gave a count"
                       : "it was counted on too few CPUs, or for too short a time";
}

/* The time that a gauge should be known for. A job's cgroup is not there in its prolog and epilog.
 */
static double seconds_with_levels(const struct recipe_assessment *work)
{
    const struct host_totals *totals = work->totals;
    bool ends_known = work->sums->ends_known && work->type->until == totals->last;
    return seconds_between(work->sums->starts_known ? totals->first : totals->second,
                           ends_known ? totals->last : totals->before_last);
}

static void sum_up(struct recipe_assessment *work)
{
    static const struct signal_part unknown = {NAN, NAN, NAN, NAN};
    const struct recipe_totals *sums = work->sums;
    struct signal_reading *reading = &work->reading;
    reading->known = true;
    reading->lacks_rates = sums->lacks_rates;
    reading->whole.device_spread =
        spread_of(reading->n_devices, reading->whole.total, work->device_squares);
    reading->whole.peak = sums->peak;
    reading->time_spread =
        sums->n_intervals > 1 ? spread_of(sums->seconds, sums->total, sums->squares) : NAN;
    reading->latest = sums->latest.seconds > 0 ? sums->latest : sums->recent;
    if (reading->latest.seconds <= 0 || work->type->until != work->totals->last)
        reading->latest = unknown;
    reading->still = (struct signal_part){sums->still_total, .seconds = sums->still_seconds};
    reading->span = seconds_between(work->totals->first, work->totals->last);
    /* Without a bound, it is a device that came or went, such as a mount. */
    reading->missed_seconds =
        reading->bound & JS_LOWER_BOUND ? reading->span - reading->whole.seconds : 0;
    if (!reading->is_gauge)
        return;
    reading->whole.total = sums->seconds > 0 ? sums->total : NAN;
    reading->whole.seconds = sums->seconds;
    double missed = seconds_with_levels(work) - sums->seconds;
    reading->missed_seconds = missed > 1e-3 ? missed : 0;
}

/* Leaves a note in an unknown reading only if there is something to say. */
static void judge_recipe(struct recipe_assessment *work, const struct signal *signal)
{
    struct signal_reading *reading = &work->reading;
    bool any_device = false;
    for (size_t device = 0; device < work->sums->devices.count; device++) {
        if (!work->sums->devices.items[device].is_taken)
            continue;
        any_device = true;
        double total = device_total(work, device);
        if (isnan(total))
            continue;
        if (signal->per_core && !reading->is_gauge) {
            if (work->sums->devices.items[device].is_sibling)
                continue;
            total = work->sums->devices.items[device].total;
        }
        reading->n_devices++;
        reading->n_idle_devices += total == 0;
        reading->whole.total += total;
        work->device_squares += total * total;
    }
    bool has_intervals = work->totals->last > work->totals->first;
    const char *why =
        any_device && !reading->is_gauge && has_intervals ? why_too_little(work) : NULL;
    if (!why && reading->n_devices && signal->if_zero &&
        !(reading->is_own && reading->is_gauge &&
          ran_nothing(work->cpu_time, work->totals->interval))) {
        bool is_positive =
            reading->is_gauge ? work->sums->is_ever_positive : reading->whole.total > 0;
        why = is_positive ? NULL : signal->if_zero;
        /* Another counter may work, but the node's level is no stand-in for the job's. */
        work->rules_out = why && reading->is_gauge;
    }
    if (why || !reading->n_devices)
        *reading = (struct signal_reading){.note = why};
    else
        sum_up(work);
}

static bool finish_intervals(struct recipe_assessment *work, struct grid grid)
{
    struct recipe_totals *sums = work->sums;
    if (!sums->intervals.items)
        return true;
    if (!ARRAY_RESERVE(sums->intervals, grid.n_intervals))
        return false;
    struct signal_part *intervals = work->reading.intervals = sums->intervals.items;
    for (size_t i = 0; i < grid.n_intervals; i++)
        if (2 * intervals[i].seconds < seconds_between(grid.times[i], grid.times[i + 1]))
            intervals[i] = (struct signal_part){NAN, NAN, NAN, NAN};
    return true;
}

/* Updates the reading if the recipe is a better one that works. */
static bool offer_recipe(struct recipe_assessment *work, const struct sample_counts *counts,
                         struct grid grid, struct signal_reading *reading)
{
    const struct type_totals *type = work->type;
    const struct recipe_totals *sums = work->sums;
    const struct recipe *recipe = sums->recipe;
    if (reading->rank && sums->rank >= reading->rank)
        return true;
    if (!ARRAY_RESERVE(work->terms, recipe->n_terms))
        return false;
    memset(work->terms.items, 0, recipe->n_terms * sizeof *work->terms.items);
    work->device_squares = 0;
    work->rules_out = !recipe->n_terms;
    work->reading =
        (struct signal_reading){.shared = type->shared || (type->includes_others && counts->shared),
                                .unrecorded = !recipe->n_terms,
                                .is_own = !type->includes_others && !type->per_cpu,
                                .per_cpu = type->per_cpu,
                                .bound = (enum js_bound)recipe->bound,
                                .note = recipe->note};
    bool fits = has_terms(work);
    if (fits)
        judge_recipe(work, &work->totals->plan->definitions->signals.items[sums->signal]);
    if (work->reading.known && !finish_intervals(work, grid))
        return false;
    if (work->reading.known || (work->rules_out && (reading->known || !reading->note))) {
        *reading = work->reading;
        reading->rank = (unsigned)sums->rank;
    } else if (fits && !reading->rank && !reading->note) {
        reading->note = work->reading.note;
    }
    return true;
}

bool signals_read(struct host_totals *totals, const struct sample_counts *counts, struct grid grid,
                  struct signal_reading *readings)
{
    struct recipe_assessment work = {
        totals, .cpu_time = &readings[signal_index(totals->plan->definitions, "cpu_time")]};
    bool good = true;
    for (size_t i = 0; i < totals->types.count; i++) {
        work.type = totals->types.items[i];
        for (size_t j = 0; good && work.type->has_table && j < work.type->recipes.count; j++) {
            work.sums = &work.type->recipes.items[j];
            good = offer_recipe(&work, counts, grid, &readings[work.sums->signal]);
        }
    }
    free(work.terms.items);
    return good;
}

const char *signal_why_unknown(const struct signal *signal, const struct timeline *timeline,
                               const struct signal_reading *reading)
{
    if (reading->note)
        return reading->note;
    if (timeline->counts.n_samples < 2)
        return "the job has only one sample";
    for (size_t i = 0; i < signal->recipes.count; i++) {
        const struct recipe *recipe = &signal->recipes.items[i];
        const char *why = recipe->n_terms
                              ? timeline_why_missing(timeline, recipe->types, recipe->terms[0].key)
                              : NULL;
        if (why)
            return why;
    }
    return signal->missing;
}
