#include "reader/runs/steps.h"

#include <stdlib.h>

static int64_t length_of(const struct step *step)
{
    return instant_elapsed(step->from, step->to);
}

static bool is_periodic(const struct step *step)
{
    return !step->from_mark && !step->to_mark;
}

static int periodic_first_by_length(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    if (is_periodic(a) != is_periodic(b))
        return is_periodic(b) - is_periodic(a);
    return ORDER(length_of(a), length_of(b));
}

static int by_start(const void *left, const void *right)
{
    return instant_order(((const struct step *)left)->from, ((const struct step *)right)->from);
}

/* Samples from cron come a few seconds late, so a spacing near a round figure means that figure. */
static int64_t round_interval(int64_t spacing)
{
    static const int64_t units[] = {300000, 60000, 10000, 1000, 100, 1};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        int64_t unit = units[i] * 1000000, rounded = (spacing + unit / 2) / unit * unit;
        if (rounded && llabs(rounded - spacing) <= spacing / 25)
            return rounded;
    }
    return 0;
}

/* Whether a sample of the step that is not for a mark lies where TACC Stats' usual ten minutes
 * would put it. */
static bool is_on_usual_time(const struct step *step)
{
    return (step->from_mark ? step->to : step->from).wall % USUAL_INTERVAL < USUAL_INTERVAL / 25;
}

/* With no two periodic samples in a row, the interval is at least the longest step beside one. */
static const struct step *longest_beside_periodic(const struct steps *steps)
{
    for (size_t i = steps->list.count; i-- > 0;)
        if (!steps->list.items[i].from_mark || !steps->list.items[i].to_mark)
            return &steps->list.items[i];
    return NULL;
}

/* One or two steps may well be gaps, so they do not outweigh the usual interval. */
int64_t steps_infer_interval(struct steps *steps)
{
    size_t n_periodic = 0;
    ARRAY_SORT(steps->list, periodic_first_by_length);
    while (n_periodic < steps->list.count && is_periodic(&steps->list.items[n_periodic]))
        n_periodic++;
    const struct step *typical =
        n_periodic ? &steps->list.items[(n_periodic - 1) / 2] : longest_beside_periodic(steps);
    if (!typical)
        return 0;
    bool doubtful = !n_periodic || (n_periodic < 3 && length_of(typical) > USUAL_INTERVAL);
    return doubtful && is_on_usual_time(typical) ? USUAL_INTERVAL
                                                 : round_interval(length_of(typical));
}

void steps_report_gaps(struct steps *steps, int64_t interval, struct source *source)
{
    ARRAY_SORT(steps->list, by_start);
    for (size_t i = 0; i < steps->list.count; i++) {
        const struct step *step = &steps->list.items[i];
        if (spacing_is_gap(length_of(step), interval))
            problems_add_gap(&source->problems, source->name, step->from, step->to);
    }
}
