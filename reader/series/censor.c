#include "reader/series/censor.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"

/* A counter that is absent still adds what it had reached, so that the sum never falls. */
static void add_series(struct js_table *table, size_t device, size_t key,
                       const struct js_series *more)
{
    struct js_series *sum = &table->series[device * table->info.n_keys + key];
    uint64_t *values = table->values + table_offset(table, device, key), last = 0;
    uint8_t *states = table->states + table_offset(table, device, key);
    bool is_counter = js_table_key(table, key)->kind == JS_COUNTER;
    for (size_t at = 0; at < table->info.n_times; at++) {
        last = more->states[at] != JS_ABSENT ? more->values[at] : is_counter ? last : 0;
        values[at] += last;
        states[at] = more->states[at] > states[at] ? more->states[at] : states[at];
    }
    *sum = (struct js_series){.values = values,
                              .states = states,
                              .has_values = sum->has_values || more->has_values,
                              .total = sum->total + more->total,
                              .seconds = fmax(sum->seconds, more->seconds),
                              .coverage = sum->values ? fmin(sum->coverage, more->coverage)
                                                      : more->coverage,
                              .bound = sum->bound | more->bound,
                              .corrections = sum->corrections | more->corrections};
}

static void fill(struct js_table *made, const struct js_table *table, const struct allowed *allowed)
{
    const struct js_table_info *info = &made->info;
    size_t other = info->n_devices - 1, n_named = 0;
    made->devices[other] = "other";
    for (size_t i = 0; i < table->info.n_devices; i++) {
        size_t device = allowed_has(allowed, info->type, table->devices[i]) ? n_named++ : other;
        if (device != other)
            made->devices[device] = table->devices[i];
        for (size_t key = 0; key < info->n_keys; key++)
            add_series(made, device, key, js_table_series(table, i, key));
    }
    for (size_t i = 0; i < info->n_devices * info->n_keys * info->n_times; i++)
        made->values[i] = made->states[i] == JS_ABSENT ? 0 : made->values[i];
}

int censor_table(struct js_table *table, const struct allowed *allowed, struct js_error *error)
{
    size_t n_named = 0, n_keys = table->info.n_keys;
    for (size_t i = 0; i < table->info.n_devices; i++)
        n_named += allowed_has(allowed, table->info.type, table->devices[i]);
    if (table->censored || n_named == table->info.n_devices)
        return 0;
    struct js_table *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->info = table->info;
    made->info.n_devices = n_named + 1;
    made->host = table->host;
    made->devices = arena_alloc(&made->memory, n_named + 1, sizeof *made->devices);
    made->series = arena_alloc(&made->memory, (n_named + 1) * n_keys + 1, sizeof *made->series);
    bool good = made->devices && made->series;
    for (size_t key = 0; good && key < n_keys; key++)
        good = table_add_column(made, table->columns.items[key]) >= 0;
    int result = good
                     ? table_allocate(made, made->info.n_times, &made->values, &made->states, error)
                     : error_no_memory(error);
    if (result < 0) {
        table_free(made);
        return result;
    }
    fill(made, table, allowed);
    table->censored = made;
    return 0;
}
