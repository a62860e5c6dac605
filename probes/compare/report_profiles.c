#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/output_file.h"
#include "probes/compare/report.h"
#include "probes/stacks/flame.h"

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

static int print_functions(enum format format, const struct flame_graph *graph)
{
    static const char *const columns[] = {"self_before", "self_after", "function", NULL};
    struct shifts shifts = {0};
    bool whole = add_functions(&shifts, graph->before, 0, graph->weight_before) &&
                 add_functions(&shifts, graph->stacks, 1, graph->weight);
    struct table table = table_start(stdout, format, columns);
    const char *unit = graph->unit ? graph->unit : "";
    ARRAY_SORT(shifts.list, largest_first);
    for (size_t i = 0; whole && i < shifts.list.count; i++) {
        const struct shift *one = &shifts.list.items[i];
        if ((one->self[0] > 0 || one->self[1] > 0) &&
            (format != FORMAT_TEXT || i < SHOWN_FUNCTIONS))
            table_add(&table, (struct cell[]){results_cell(format, one->self[0], unit),
                                              results_cell(format, one->self[1], unit),
                                              cell_text(one->name)});
    }
    table_finish(&table);
    names_free(&shifts.names);
    free(shifts.list.items);
    return whole ? 0 : cli_fail("out of memory");
}

static int write_flame(const char *path, const struct flame_graph *graph)
{
    struct output_file file;
    struct js_error error;
    int status = path ? output_file_open(&file, path) : 0;
    if (status || !path)
        return status;
    if (flame_write(file.stream, graph, &error) < 0)
        status = cli_fail("%s: %s", path, error.message);
    return output_file_close(&file, status);
}

int compare_folded(const struct invocation *invocation)
{
    char *const *files = invocation->arguments;
    struct stacks before = {0}, after = {0};
    struct js_error error;
    struct flame_graph graph = {.title = "Two profiles compared",
                                .facts =
                                    (const char *[]){"Before", files[0], "After", files[1], NULL},
                                .stacks = &after,
                                .before = &before,
                                .weight = 1,
                                .weight_before = 1};
    int status =
        stacks_read(&before, files[0], &error) < 0 || stacks_read(&after, files[1], &error) < 0
            ? cli_fail("%s", error.message)
            : print_functions(invocation->format, &graph);
    if (!status && !(before.total && after.total))
        cli_warn("%s has no samples", files[before.total != 0]);
    if (!status)
        status = write_flame(cli_option(invocation, "flame-graph"), &graph);
    stacks_free(&before);
    stacks_free(&after);
    return status;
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

static int add_profiles(const struct comparison *comparison, struct stacks sums[2])
{
    size_t n_profiles = 0;
    for (size_t i = 0; i < comparison->pairs.count; i++)
        n_profiles += has_profile(comparison->pairs.items[i]);
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        struct pair pair = comparison->pairs.items[i];
        struct js_error error;
        char name[600];
        const char *under = n_profiles > 1 ? results_name(pair.after, name, sizeof name) : NULL;
        if (has_profile(pair) && (add_profile(&sums[0], pair.before, under, &error) < 0 ||
                                  add_profile(&sums[1], pair.after, under, &error) < 0))
            return cli_fail("%s", error.message);
    }
    return 0;
}

int compare_profiles(const struct invocation *invocation, const struct compared *compared)
{
    const char *path = cli_option(invocation, "flame-graph");
    struct stacks sums[2] = {0};
    struct flame_graph graph = {.title = "CPU time of one run, compared",
                                .facts = (const char *[]){"Before", compared->labels[0], "After",
                                                          compared->labels[1], NULL},
                                .stacks = &sums[1],
                                .before = &sums[0],
                                .weight = TICK,
                                .weight_before = TICK,
                                .unit = "s"};
    int status = add_profiles(&compared->comparison, sums);
    bool any = sums[0].total || sums[1].total;
    if (!status && any && invocation->format == FORMAT_TEXT) {
        putchar('\n');
        status = print_functions(FORMAT_TEXT, &graph);
    }
    if (!status && path)
        status =
            any ? write_flame(path, &graph)
                : cli_fail("--flame-graph needs samples from the collector profile, on both sides");
    stacks_free(&sums[0]);
    stacks_free(&sums[1]);
    return status;
}
