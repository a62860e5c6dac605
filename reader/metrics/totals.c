#include "reader/metrics/totals.h"

#include <math.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/metrics/recipes.h"
#include "record/catalog.h"

enum {
    ROWS_TO_DECIDE = 3 /* a fall may turn out to be a dropout for so long */
};

static bool add_recipe(struct host_totals *totals, struct type_totals *type, size_t signal,
                       size_t rank)
{
    const struct recipe *recipe =
        &totals->plan->definitions->signals.items[signal].recipes.items[rank - 1];
    int *keys = arena_take(&totals->memory, recipe->n_terms, sizeof *keys);
    for (size_t i = 0; keys && i < recipe->n_terms; i++)
        keys[i] = -1;
    return keys && ARRAY_PUSH(type->recipes,
                              (struct recipe_totals){signal, rank, recipe, keys, .peak = NAN});
}

static bool list_recipes(struct host_totals *totals, struct type_totals *type)
{
    const struct summary_plan *plan = totals->plan;
    uint64_t mask = catalog_name_mask(type->name);
    for (size_t i = 0; i < plan->definitions->signals.count; i++) {
        const struct signal *signal = &plan->definitions->signals.items[i];
        if (!(signal->type_mask & mask) || (plan->signals && !plan->signals[i]))
            continue;
        for (size_t j = 0; j < signal->recipes.count; j++) {
            const struct recipe *recipe = &signal->recipes.items[j];
            if (recipe->type_mask & mask && catalog_matches(recipe->types, type->name) &&
                !add_recipe(totals, type, i, j + 1))
                return false;
        }
    }
    return true;
}

struct type_totals *totals_type(struct host_totals *totals, const char *name)
{
    size_t at = 0, end = totals->types.count;
    while (at < end) {
        size_t middle = at + (end - at) / 2;
        int order = strcmp(totals->types.items[middle]->name, name);
        if (!order)
            return totals->types.items[middle];
        if (order < 0)
            at = middle + 1;
        else
            end = middle;
    }
    struct type_totals *type = arena_alloc(&totals->memory, 1, sizeof *type);
    if (!type || !(type->name = arena_strdup(&totals->memory, name)) ||
        !ARRAY_PUSH(totals->types, type))
        return NULL;
    struct type_totals **types = totals->types.items;
    memmove(types + at + 1, types + at,
            (totals->types.count - 1 - at) * sizeof(struct type_totals *));
    types[at] = type;
    return list_recipes(totals, type) ? type : NULL;
}

bool totals_use_type(const struct type_totals *type)
{
    return type->recipes.count || catalog_matches("cpu host_cpu", type->name);
}

bool totals_need_key(const void *context, const struct column *column)
{
    const struct type_totals *type = context;
    for (size_t i = 0; i < type->recipes.count; i++) {
        const struct recipe *recipe = type->recipes.items[i].recipe;
        for (size_t j = 0; j < recipe->n_terms; j++)
            if (recipe->terms[j].likeness == column->likeness)
                return true;
    }
    return text_equal(type->name, "job") && memory_needs_key(column->key.name);
}

void totals_start_window(struct host_totals *totals, const int64_t *times, size_t n_times,
                         struct margins margins, const struct topology *topology)
{
    size_t last = n_times - 1 - margins.after;
    totals->topology = topology;
    totals->is_still.count = 0;
    if (!margins.has_earlier) {
        totals->first = times[0];
        totals->second = times[n_times > 1];
    }
    totals->before_last = times[last ? last - 1 : 0];
    totals->last = times[last];
}

/* These count the table's plain columns after the others. */
static size_t count_keys(const struct js_table *table)
{
    return table->info.n_keys + table->plain_columns.count;
}

static const struct column *column_at(const struct js_table *table, size_t key)
{
    return key < table->info.n_keys ? &table->columns.items[key]
                                    : &table->plain_columns.items[key - table->info.n_keys];
}

/* Windows nearly always have the keys and devices of the one before, in the same order. */
static bool match_keys(struct type_totals *type, const struct js_table *table, size_t *places)
{
    size_t n_known = type->keys.count;
    for (size_t key = 0, next = 0; key < count_keys(table); key++) {
        const struct column *column = column_at(table, key);
        bool is_gauge = column->key.kind == JS_GAUGE;
        uint64_t identity = hash_mix(names_hash(column->key.name), 2 * column->scale + is_gauge);
        size_t tried = 0;
        while (tried < n_known && type->keys.items[(next + tried) % n_known].identity != identity)
            tried++;
        places[key] = tried < n_known ? (next + tried) % n_known : type->keys.count;
        next = places[key] + 1;
        if (tried == n_known && !ARRAY_PUSH(type->keys, (struct key_total){identity, is_gauge}))
            return false;
    }
    return true;
}

static bool match_devices(struct host_totals *totals, struct type_totals *type,
                          const struct js_table *table, size_t *places)
{
    size_t n_known = type->devices.count;
    for (size_t device = 0, next = 0; device < table->info.n_devices; device++) {
        const char *name = table->devices[device];
        size_t tried = 0;
        while (tried < n_known && !text_equal(type->devices.items[(next + tried) % n_known], name))
            tried++;
        places[device] = tried < n_known ? (next + tried) % n_known : type->devices.count;
        next = places[device] + 1;
        if (tried == n_known &&
            (!(name = arena_strdup(&totals->memory, name)) || !ARRAY_PUSH(type->devices, name)))
            return false;
    }
    return true;
}

static bool match_series(struct host_totals *totals, struct type_totals *type,
                         const struct table_match *match)
{
    size_t n_devices = type->devices.count, n_keys = type->keys.count;
    struct series_total *series = type->series;
    bool good = match_keys(type, match->table, match->keys) &&
                match_devices(totals, type, match->table, match->devices);
    if (!good || (series && n_devices == type->devices.count && n_keys == type->keys.count))
        return good;
    type->series = calloc(type->devices.count * type->keys.count + 1, sizeof *series);
    for (size_t device = 0; type->series && series && device < n_devices; device++)
        memcpy(type->series + device * type->keys.count, series + device * n_keys,
               n_keys * sizeof *series);
    free(series);
    return type->series;
}

static void add_series(struct type_totals *type, struct series_total *sum,
                       const struct js_series *series, struct margins margins, size_t last)
{
    uint64_t total;
    if (__builtin_add_overflow(sum->total, series->total, &total) &&
        !(sum->corrections & 1U << JS_OVERFLOW)) {
        type->corrections[JS_OVERFLOW]++;
        sum->corrections |= 1U << JS_OVERFLOW;
    }
    bool goes_on = !(sum->corrections & 1U << JS_OVERFLOW);
    if (goes_on) {
        sum->total = total;
        sum->seconds += series->seconds;
    }
    sum->corrections |= series->corrections;
    sum->bound |= (uint8_t)series->bound;
    sum->has_values |= series->has_values;
    sum->ends_present =
        goes_on && series->has_values && (!margins.has_later || series->states[last]);
}

/* Whether each counter that has values in the window has one at its end. */
static bool add_all_series(struct type_totals *type, const struct table_match *match)
{
    const struct js_table *table = match->table;
    size_t n_keys = table->info.n_keys, last = table->info.n_times - 1 - table->margins.after;
    size_t n_series = type->devices.count * type->keys.count;
    double seconds =
        (double)(table->info.times[last] - table->info.times[table->margins.before]) / 1e9;
    bool are_present = true;
    for (size_t i = 0; n_series > table->info.n_devices * count_keys(table) && i < n_series; i++)
        type->series[i].ends_present = false;
    for (size_t device = 0, i = 0; device < table->info.n_devices; device++) {
        struct series_total *sums = type->series + match->devices[device] * type->keys.count;
        for (size_t key = n_keys; key < count_keys(table); key++) {
            struct series_total *sum = &sums[match->keys[key]];
            bool goes_on = !(sum->corrections & 1U << JS_OVERFLOW);
            sum->seconds += goes_on && !type->keys.items[match->keys[key]].is_gauge ? seconds : 0;
            sum->has_values = true;
            sum->ends_present = goes_on;
        }
        for (size_t key = 0; key < n_keys; key++, i++) {
            struct series_total *sum = &sums[match->keys[key]];
            add_series(type, sum, &table->series[i], table->margins, last);
            size_t next = 0;
            double earlier =
                table->carried_from ? carried_seconds(table, &table->series[i], &next) : 0;
            if (earlier > 0 && next <= last && table->series[i].states[next] == JS_PRESENT)
                sum->seconds += earlier;
            if (table->timings) {
                sum->timing.wanted += table->timings[i].wanted;
                sum->timing.ran += table->timings[i].ran;
            }
            if (!sum->ends_present && table->series[i].has_values &&
                !type->keys.items[match->keys[key]].is_gauge)
                are_present = false;
        }
    }
    return are_present;
}

static bool needs_series(const struct type_totals *type, const struct js_table *table)
{
    bool needs = type->recipes.count || type->per_cpu || type->series;
    for (size_t key = 0; !needs && key < count_keys(table); key++)
        needs = column_at(table, key)->key.kind == JS_COUNTER;
    return needs;
}

int totals_add_table(struct host_totals *totals, struct type_totals *type,
                     const struct js_table *table, struct grid grid)
{
    struct table_match match = {totals, type, table, .grid = grid};
    match.follows = type->has_table && type->until >= table->info.times[table->margins.before];
    type->has_table = true;
    type->per_cpu = table->per_cpu;
    type->shared |= table->info.shared;
    type->includes_others = table->includes_others;
    type->until = totals->last;
    for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
        type->corrections[kind] += table->info.corrections[kind];
    if (!needs_series(type, table))
        return 1;
    match.keys = calloc(count_keys(table) + table->info.n_devices + 1, sizeof *match.keys);
    if (!match.keys)
        return -ENOMEM;
    match.devices = match.keys + count_keys(table);
    bool good = match_series(totals, type, &match);
    bool are_present = good && add_all_series(type, &match);
    good = good && recipes_follow(&match);
    free(match.keys);
    if (text_equal(type->name, "job"))
        memory_follow(&totals->memory_totals, table, totals->interval);
    bool has_doubt = table->last_doubt && table->last_doubt + ROWS_TO_DECIDE >= table->info.n_times;
    return good ? are_present && !has_doubt : -ENOMEM;
}

struct js_series totals_series(const struct host_totals *totals, const struct type_totals *type,
                               size_t device, size_t key)
{
    const struct series_total *sum = &type->series[device * type->keys.count + key];
    struct js_series series = {.has_values = sum->has_values,
                               .total = sum->total,
                               .seconds = sum->seconds,
                               .coverage = 1,
                               .bound = sum->bound,
                               .corrections = sum->corrections};
    if (sum->timing.ran < sum->timing.wanted)
        series.coverage = (double)sum->timing.ran / (double)sum->timing.wanted;
    if (series.coverage == 0) /* it never ran: its count is unknown, and not 0 */
        return (struct js_series){.corrections = sum->corrections};
    if (sum->has_values && !type->keys.items[key].is_gauge &&
        (!sum->ends_present || type->until != totals->last))
        series.bound |= JS_LOWER_BOUND;
    return series;
}

struct js_type_quality totals_assess(const struct host_totals *totals,
                                     const struct type_totals *type)
{
    struct js_type_quality quality = {.type = type->name, .lowest_coverage = 1};
    /* A job's begin has zeros even for counters that its cgroup turns out not to have. */
    bool needs_time = text_equal(type->name, "job");
    memcpy(quality.corrections, type->corrections, sizeof quality.corrections);
    for (size_t key = 0; key < type->keys.count; key++) {
        for (size_t device = 0; !type->keys.items[key].is_gauge && device < type->devices.count;
             device++) {
            struct js_series series = totals_series(totals, type, device, key);
            if (series.coverage < quality.lowest_coverage)
                quality.lowest_coverage = series.coverage;
            if (series.has_values && (series.seconds > 0 || !needs_time)) {
                quality.n_counters++;
                quality.n_lower_bounds += series.bound == JS_LOWER_BOUND;
            }
        }
    }
    return quality;
}

void totals_free(struct host_totals *totals)
{
    for (size_t i = 0; i < totals->types.count; i++) {
        struct type_totals *type = totals->types.items[i];
        for (size_t j = 0; j < type->recipes.count; j++) {
            free(type->recipes.items[j].devices.items);
            free(type->recipes.items[j].intervals.items);
        }
        free(type->recipes.items);
        free(type->devices.items);
        free(type->keys.items);
        free(type->series);
        carry_free(&type->carry);
    }
    free(totals->types.items);
    free(totals->is_still.items);
    arena_free(&totals->memory);
    *totals = (struct host_totals){totals->plan, .interval = totals->interval};
}
