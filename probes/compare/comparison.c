#include "probes/compare/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

/* The chances that any interval of a gating metric, and of any other, misses the truth. Each is
 * shared out among the intervals' ends (Bonferroni), and together they are 5%. */
static const double GATING_RISK = 0.04, OTHER_RISK = 0.01;

const struct measurement *side_find(const struct side *side, const struct measurement *like)
{
    for (size_t i = 0; i < side->measurements.count; i++) {
        const struct measurement *one = side->measurements.items[i];
        if (result_same_text(one->workload, like->workload) && measurement_same_series(one, like))
            return one;
    }
    return NULL;
}

static bool has_one_workload(const struct side *side)
{
    for (size_t i = 1; i < side->measurements.count; i++)
        if (!result_same_text(side->measurements.items[i]->workload,
                              side->measurements.items[0]->workload))
            return false;
    return true;
}

static const struct measurement *partner_of(const struct comparison *comparison,
                                            const struct measurement *after)
{
    struct measurement like = *after;
    if (comparison->by_workload) {
        like.result = side_result(&comparison->before);
        if (has_one_workload(&comparison->before) && has_one_workload(&comparison->after))
            like.workload = comparison->before.measurements.items[0]->workload;
    }
    return side_find(&comparison->before, &like);
}

static int gate_of(const char *list, const char *name)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        int direction = *list == '-' ? -1 : 1;
        list += direction < 0;
        length = strcspn(list, ",");
        if (length == strlen(name) && !memcmp(list, name, length))
            return direction;
    }
    return 0;
}

static bool add_differences(struct comparison *comparison, struct pair pair)
{
    for (size_t i = 0; i < pair.after->n_figures; i++) {
        const struct figure *after = &pair.after->figures[i];
        struct difference difference = {.pair = pair,
                                        .before = measurement_figure(pair.before, after->name),
                                        .after = after,
                                        .change = {NAN, NAN, NAN, METHOD_NONE},
                                        .gate = gate_of(comparison->gate, after->name)};
        if (difference.before && !ARRAY_PUSH(comparison->differences, difference))
            return false;
    }
    return ARRAY_PUSH(comparison->pairs, pair);
}

static bool is_known(const struct difference *difference)
{
    return !difference->before->reason && !difference->after->reason;
}

static void estimate_from_single_runs(struct difference *difference, double noise, double tail)
{
    const struct figure *before = difference->before, *after = difference->after;
    double ratio = difference->change.estimate + 1;
    if (noise > 0 && ratio > 0 && isfinite(ratio)) {
        difference->change = statistics_stated_change(ratio, noise, tail);
    } else if (before->parts.count && after->parts.count) {
        difference->change = statistics_block_change(before->parts, after->parts, ratio, tail);
        difference->why_unknown = "no interval: it is not steady over the run";
    } else if (before->count == 1 && after->count == 1) {
        difference->why_unknown = "no interval: one value on each side";
    }
}

static bool estimate(struct difference *difference, double noise, double tail)
{
    const struct figure *before = difference->before, *after = difference->after;
    difference->why_unknown = after->reason ? after->reason : before->reason;
    if (!is_known(difference))
        return true;
    if (!statistics_change(figure_repeats(before), figure_repeats(after), tail,
                           &difference->change))
        return false;
    difference->why_unknown = "no interval: too few repeats";
    if (before->doubt || after->doubt) {
        difference->change = (struct change){difference->change.estimate, NAN, NAN, METHOD_NONE};
        difference->why_unknown = after->doubt ? after->doubt : before->doubt;
    } else if (difference->change.method == METHOD_NONE) {
        estimate_from_single_runs(difference, noise, tail);
    }
    if (difference->change.method != METHOD_NONE)
        difference->why_unknown = NULL;
    return true;
}

static void judge(struct difference *difference, double threshold)
{
    const struct change *change = &difference->change;
    if (change->method == METHOD_NONE)
        difference->verdict = VERDICT_UNKNOWN;
    else if (change->low <= 0 && change->high >= 0)
        difference->verdict = VERDICT_NO_CHANGE;
    else
        difference->verdict = fabs(change->estimate) < threshold ? VERDICT_SLIGHT : VERDICT_CHANGED;
    difference->is_slowdown =
        difference->verdict == VERDICT_CHANGED && difference->gate * change->estimate > 0;
}

static bool in_series(const struct difference *a, const struct difference *b)
{
    return text_equal(a->after->name, b->after->name) &&
           measurement_same_series(a->pair.after, b->pair.after);
}

static double size_of(const struct difference *difference)
{
    const char *workload = difference->pair.after->workload;
    return workload && is_known(difference) ? growth_size(workload) : NAN;
}

/* Whether some larger workload changed by more (or less) than a smaller one, beyond both intervals.
 * Equal runs have 0 in both, so this adds nothing to the false alarms. */
static bool changes_with_size(struct difference *const *series, size_t count, int order)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            if (order * (size_of(series[i]) - size_of(series[j])) > 0 &&
                series[i]->change.low > series[j]->change.high)
                return true;
    return false;
}

/* Fits the workloads that both sides have, of the series that starts at `first`. */
static void compare_growth(struct comparison *comparison, struct difference *first)
{
    struct difference *series[MOST_WORKLOADS];
    struct sized_repeats before[MOST_WORKLOADS] = {0}, after[MOST_WORKLOADS] = {0};
    struct growth growth[2];
    size_t count = 0;
    const struct difference *end = comparison->differences.items + comparison->differences.count;
    for (struct difference *one = first; one < end && count < MOST_WORKLOADS; one++) {
        if (!in_series(one, first) || isnan(size_of(one)))
            continue;
        before[count] = (struct sized_repeats){size_of(one), figure_repeats(one->before)};
        after[count] = (struct sized_repeats){size_of(one), figure_repeats(one->after)};
        series[count++] = one;
    }
    bool fitted = growth_fit(before, count, &growth[0]) && growth_fit(after, count, &growth[1]);
    int order = fitted ? growth_order(&growth[0], &growth[1]) : 0;
    order *= changes_with_size(series, count, order);
    for (size_t i = 0; i < count; i++) {
        series[i]->has_growth = fitted;
        series[i]->growth_order = order;
        if (fitted)
            memcpy(series[i]->growth, growth, sizeof growth);
    }
    comparison->n_slowdowns += first->gate * order > 0;
}

static bool leads_series(const struct comparison *comparison, const struct difference *difference)
{
    if (isnan(size_of(difference)))
        return false;
    for (const struct difference *one = difference; one > comparison->differences.items;) {
        one--;
        if (in_series(one, difference) && !isnan(size_of(one)))
            return false;
    }
    return true;
}

bool comparison_make(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->after.measurements.count; i++) {
        const struct measurement *after = comparison->after.measurements.items[i];
        struct pair pair = {partner_of(comparison, after), after};
        if (pair.before && !add_differences(comparison, pair))
            return false;
    }
    struct difference *all = comparison->differences.items;
    size_t count = comparison->differences.count, n_known[2] = {0};
    for (size_t i = 0; i < count; i++)
        n_known[all[i].gate != 0] += is_known(&all[i]);
    double tails[] = {OTHER_RISK / 2 / fmax(1, (double)n_known[0]),
                      GATING_RISK / 2 / fmax(1, (double)n_known[1])};
    for (size_t i = 0; i < count; i++) {
        if (!estimate(&all[i], comparison->noise, tails[all[i].gate != 0]))
            return false;
        judge(&all[i], comparison->threshold);
        comparison->n_slowdowns += all[i].is_slowdown;
        comparison->n_judged += all[i].gate && all[i].verdict != VERDICT_UNKNOWN;
        if (all[i].gate && all[i].change.method == METHOD_T)
            comparison->repeats_needed = statistics_repeats_needed(tails[1]);
    }
    for (size_t i = 0; i < count; i++)
        if ((all[i].leads_series = leads_series(comparison, &all[i])))
            compare_growth(comparison, &all[i]);
    return true;
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->before.measurements.items);
    free(comparison->after.measurements.items);
    free(comparison->pairs.items);
    free(comparison->differences.items);
}
