#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "probes/compare/report.h"
#include "probes/stacks/short_name.h"

enum {
    SHOWN_FUNCTIONS = 10
};

/* Profiles of different rates and repeats are added up in these. */
static const double TICK = 1e-7;

struct shift {
    const char *name;
    double self[2];
};

struct shifts {
    struct names names;
    ARRAY(struct shift) list;
};

static bool add_functions(struct shifts *shifts, const struct stacks *stacks, size_t side,
                          double weight)
{
    for (size_t i = 1; i < stacks->nodes.count; i++) {
        ssize_t at = names_add(&shifts->names, stacks_name(stacks, i));
        if (at < 0 || !ARRAY_RESERVE(shifts->list, (size_t)at + 1))
            return false;
        shifts->list.count = shifts->names.list.count;
        shifts->list.items[at].name = shifts->names.list.items[at];
        shifts->list.items[at].self[side] += weight * (double)stacks->nodes.items[i].self;
    }
    return true;
}

static int largest_first(const void *left, const void *right)
{
    const struct shift *a = left, *b = right;
    int order = ORDER(fabs(b->self[1] - b->self[0]), fabs(a->self[1] - a->self[0]));
    return order ? order : strcmp(a->name, b->name);
}

int profile_pair_write(FILE *out, enum format format, const struct profile_pair *pair,
                       struct js_error *error)
{
    const struct flame_graph *graph = &pair->graph;
    static const char *const columns[] = {"self_before", "self_after", "function", NULL};
    struct shifts shifts = {0};
    bool whole = add_functions(&shifts, graph->before, 0, graph->weight_before) &&
                 add_functions(&shifts, graph->stacks, 1, graph->weight);
    struct table table = table_start(out, format, columns);
    const char *unit = graph->unit ? graph->unit : "";
    ARRAY_SORT(shifts.list, largest_first);
    for (size_t i = 0; whole && i < shifts.list.count; i++) {
        const struct shift *one = &shifts.list.items[i];
        struct short_name brief;
        const char *name =
            format == FORMAT_TEXT && !pair->full_names ? short_name(one->name, &brief) : one->name;
        if ((one->self[0] > 0 || one->self[1] > 0) &&
            (format != FORMAT_TEXT || i < SHOWN_FUNCTIONS))
            table_add(&table,
                      (struct cell[]){results_cell(format, one->self[0], unit),
                                      results_cell(format, one->self[1], unit), cell_text(name)});
    }
    table_finish(&table);
    names_free(&shifts.names);
    free(shifts.list.items);
    return whole ? 0 : error_no_memory(error);
}

static void describe(struct profile_pair *pair, const char *title, const char *before,
                     const char *after, double weight, const char *unit)
{
    memcpy(pair->facts, (const char *[]){"Before", before, "After", after, NULL},
           sizeof pair->facts);
    pair->graph = (struct flame_graph){.title = title,
                                       .facts = pair->facts,
                                       .stacks = &pair->after,
                                       .before = &pair->before,
                                       .weight = weight,
                                       .weight_before = weight,
                                       .unit = unit,
                                       .full_names = pair->full_names};
}

int profile_pair_read(struct profile_pair *pair, char *const *folded_files, struct js_error *error)
{
    describe(pair, "Two profiles compared", folded_files[0], folded_files[1], 1, NULL);
    int result = stacks_read(&pair->before, folded_files[0], error);
    return result < 0 ? result : stacks_read(&pair->after, folded_files[1], error);
}

/* Adds the time of one repeat, below a frame that names the run if there is one. */
static int add_profile(struct stacks *sum, const struct measurement *measurement, const char *under,
                       struct js_error *error)
{
    struct stacks stacks = {0};
    int result =
        measurement->stack_seconds > 0 ? result_read_stacks(measurement, &stacks, error) : 0;
    for (size_t i = 0; i < stacks.nodes.count; i++) {
        double ticks = (double)stacks.nodes.items[i].self * measurement->stack_seconds / TICK;
        stacks.nodes.items[i].self = (uint64_t)fmin(round(ticks), 1e19);
    }
    if (!result)
        result = stacks_merge(sum, &stacks, under, NULL, error);
    stacks_free(&stacks);
    return result;
}

static bool has_profile(struct pair pair)
{
    return pair.before->stack_seconds > 0 || pair.after->stack_seconds > 0;
}

int profile_pair_add_up(struct profile_pair *pair, const struct compared *compared,
                        struct js_error *error)
{
    const struct comparison *comparison = &compared->comparison;
    describe(pair, "CPU time of one run, compared", compared->labels[0], compared->labels[1], TICK,
             "s");
    size_t n_profiles = 0;
    int result = 0;
    for (size_t i = 0; i < comparison->pairs.count; i++)
        n_profiles += has_profile(comparison->pairs.items[i]);
    for (size_t i = 0; result >= 0 && i < comparison->pairs.count; i++) {
        struct pair one = comparison->pairs.items[i];
        char name[600];
        const char *under = n_profiles > 1 ? results_name(one.after, name, sizeof name) : NULL;
        if (has_profile(one) &&
            (result = add_profile(&pair->before, one.before, under, error)) >= 0)
            result = add_profile(&pair->after, one.after, under, error);
    }
    return result;
}

void profile_pair_free(struct profile_pair *pair)
{
    stacks_free(&pair->before);
    stacks_free(&pair->after);
}
