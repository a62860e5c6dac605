#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/api/usage.h"

struct js_usage_row *usage_row_of(struct js_usage *usage, const char *const *wanted)
{
    const char *name = wanted[0], *second_name = wanted[1];
    ssize_t first = names_add(&usage->names, name),
            second = second_name ? names_add(&usage->names, second_name) : first, number = first;
    if (first < 0 || second < 0)
        return NULL;
    if (second_name) {
        char pair[48];
        snprintf(pair, sizeof pair, "%zd %zd", first, second);
        number = names_add(&usage->pairs, pair);
    }
    const char **names = usage->names.list.items;
    struct usage_sum fresh = {{.name = *names[first] ? names[first] : NULL,
                               .second_name = second_name && *second_name ? names[second] : NULL,
                               .energy = NAN,
                               .machine_core_hours = NAN},
                              .group = (size_t)first};
    if (number < 0 || ((size_t)number == usage->sums.count && !ARRAY_PUSH(usage->sums, fresh)))
        return NULL;
    return &usage->sums.items[number].row;
}

void usage_add_counts(struct js_usage_row *row, const struct js_usage_row *run)
{
    row->n_runs += run->n_runs;
    row->n_flagged += run->n_flagged;
    row->n_uncounted += run->n_uncounted;
    row->n_failed += run->n_failed;
}

void usage_add_amounts(struct js_usage_row *row, const struct js_usage_row *run, double share)
{
    row->core_hours += share * run->core_hours;
    row->gpu_hours += share * run->gpu_hours;
    row->wasted_core_hours += share * run->wasted_core_hours;
    row->wasted_gpu_hours += share * run->wasted_gpu_hours;
    row->measured_core_hours += share * run->measured_core_hours;
    row->used_core_hours += share * run->used_core_hours;
    row->machine_allocated_hours += share * run->machine_allocated_hours;
    row->machine_used_hours += share * run->machine_used_hours;
    if (!isnan(run->energy)) {
        row->energy = (isnan(row->energy) ? 0 : row->energy) + share * run->energy;
        row->metered_core_hours += share * run->core_hours;
    }
}

void usage_clear(struct js_usage *usage)
{
    names_free(&usage->names);
    names_free(&usage->pairs);
    usage->names = usage->pairs = (struct names){0};
    usage->sums.count = 0;
    usage->total = (struct js_usage_row){.energy = NAN, .machine_core_hours = NAN};
}

/* ---- Their order ---- */

/* clang-format off */
#define FIGURES(X)                                                      \
    X(jobs, (double)row->n_runs)                                        \
    X(core_hours, row->core_hours)                                      \
    X(share, row->core_hours)                                           \
    X(gpu_hours, row->gpu_hours)                                        \
    X(cpu_usage, row->used_core_hours / row->measured_core_hours)       \
    X(measured_core_hours, row->measured_core_hours)                    \
    X(flagged_jobs, (double)row->n_flagged)                             \
    X(wasted_core_hours, row->wasted_core_hours)                        \
    X(wasted_gpu_hours, row->wasted_gpu_hours)                          \
    X(energy_kwh, row->energy)                                          \
    X(metered_core_hours, row->metered_core_hours)                      \
    X(machine_core_hours, row->machine_core_hours)                      \
    X(machine_allocated, row->machine_allocated_hours / row->machine_core_hours) \
    X(machine_used, row->machine_used_hours / row->machine_core_hours)
/* clang-format on */

#define NAME_OF(name, value) #name,
#define VALUE_OF(name, value) value,

int usage_order_parse(const struct usage_key *keys, const char *text, struct usage_order *order,
                      struct js_error *error)
{
    const char *const names[] = {keys[0].name, keys[1].name, FIGURES(NAME_OF)};
    struct suggestions suggestions = {.wanted = text + (*text == '-' || *text == '+')};
    char nearest[400];
    order->descending = *text == '-';
    for (order->column = 0; order->column < (int)COUNT_OF(names); order->column++) {
        if (names[order->column] && text_equal(names[order->column], suggestions.wanted))
            return 0;
        if (names[order->column])
            suggestions_offer(&suggestions, names[order->column]);
    }
    return error_set(error, EINVAL, "sort '%.200s': there is no such column%s", text,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}

static double figure(const struct js_usage_row *row, int column)
{
    const double values[] = {FIGURES(VALUE_OF)};
    return values[column - MOST_USAGE_KEYS];
}

struct sorting {
    const struct usage_key *keys;
    struct usage_order order;
    double *group_hours;
};

/* What is unknown comes last, either way. */
static int by_name(const char *a, const char *b, bool descending)
{
    return !a || !b ? !a - !b : descending ? strverscmp(b, a) : strverscmp(a, b);
}

static int by_figure(double a, double b, bool descending)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : descending ? ORDER(b, a) : ORDER(a, b);
}

/* Usually times are in their order, and all else has the largest first. */
static int compare(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct usage_order *order = &sorting->order;
    const struct usage_sum *one = left, *other = right;
    const struct js_usage_row *a = &one->row, *b = &other->row;
    int result = order->column < 0    ? 0
                 : order->column == 0 ? by_name(a->name, b->name, order->descending)
                 : order->column == 1 ? by_name(a->second_name, b->second_name, order->descending)
                                      : by_figure(figure(a, order->column),
                                                  figure(b, order->column), order->descending);
    if (!result && !key_is_time(&sorting->keys[0]))
        result = ORDER(sorting->group_hours[other->group], sorting->group_hours[one->group]);
    if (!result)
        result = strcmp(a->name ? a->name : "", b->name ? b->name : "");
    if (!result && !key_is_time(&sorting->keys[1]))
        result = ORDER(b->core_hours, a->core_hours);
    return result ? result : by_name(a->second_name, b->second_name, false);
}

bool usage_sort(struct js_usage *usage, const struct usage_key *keys, struct usage_order order)
{
    struct sorting sorting = {keys, order, calloc(usage->names.list.count + 1, sizeof(double))};
    if (!sorting.group_hours)
        return false;
    for (size_t i = 0; i < usage->sums.count; i++)
        sorting.group_hours[usage->sums.items[i].group] += usage->sums.items[i].row.core_hours;
    if (usage->sums.count)
        qsort_r(usage->sums.items, usage->sums.count, sizeof *usage->sums.items, compare, &sorting);
    free(sorting.group_hours);
    return true;
}

/* ---- The public calls ---- */

const struct js_usage_row *js_usage_row(const struct js_usage *usage, size_t index)
{
    return index < usage->sums.count ? &usage->sums.items[index].row : NULL;
}

const struct js_usage_info *js_usage_get_info(const struct js_usage *usage)
{
    return &usage->info;
}

const struct js_usage_row *js_usage_total(const struct js_usage *usage)
{
    return &usage->total;
}

const struct js_problem *js_usage_problem(const struct js_usage *usage, size_t index)
{
    return problems_get(&usage->problems, index);
}

void js_usage_free(struct js_usage *usage)
{
    if (!usage)
        return;
    usage_clear(usage);
    free(usage->sums.items);
    problems_free(&usage->problems);
    free(usage);
}
