#include "probes/compare/result.h"

#include <math.h>

#include "base/text.h"

const char *const machine_facts[] = {"host",         "cpu",    "cpus",    "memory",
                                     "architecture", "kernel", "governor"};

bool result_same_text(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}

const struct figure *measurement_figure(const struct measurement *measurement, const char *name)
{
    for (size_t i = 0; i < measurement->n_figures; i++)
        if (text_equal(measurement->figures[i].name, name))
            return &measurement->figures[i];
    return NULL;
}

bool measurement_same_series(const struct measurement *a, const struct measurement *b)
{
    return text_equal(a->collector, b->collector) &&
           result_same_text(a->result->command, b->result->command) &&
           result_same_text(a->result->folder, b->result->folder);
}

bool measurement_growth(const struct measurement *const *all, size_t count,
                        const struct measurement *one, const char *figure, struct growth *growth)
{
    struct sized_repeats points[MOST_WORKLOADS];
    size_t n_points = 0;
    for (size_t i = 0; i < count && n_points < MOST_WORKLOADS; i++) {
        if (!all[i]->workload || !measurement_same_series(all[i], one))
            continue;
        const struct figure *found = measurement_figure(all[i], figure);
        double size = growth_size(all[i]->workload);
        if (found && figure_repeats(found).count && !isnan(size))
            points[n_points++] = (struct sized_repeats){size, figure_repeats(found)};
    }
    return growth_fit(points, n_points, growth);
}

char *result_stacks_path(const struct measurement *measurement, struct arena *arena)
{
    const struct result *result = measurement->result;
    size_t stem = strlen(result->path) - (text_ends(result->path, ".json") ? strlen(".json") : 0);
    return arena_printf(arena, "%.*s.%td.folded", (int)stem, result->path,
                        measurement - result->measurements);
}

int result_read_stacks(const struct measurement *measurement, struct stacks *stacks,
                       struct js_error *error)
{
    struct arena arena = {0};
    const char *path = result_stacks_path(measurement, &arena);
    int status = path ? stacks_read(stacks, path, error) : error_no_memory(error);
    arena_free(&arena);
    return status;
}
