#include "reader/metrics/signals.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/catalog.h"

#define FULL_COVERAGE 0.99

bool signals_use_type(const struct definitions *definitions, const char *type)
{
    for (size_t i = 0; i < definitions->signals.count; i++)
        for (size_t j = 0; j < definitions->signals.items[i].recipes.count; j++)
            if (catalog_matches(definitions->signals.items[i].recipes.items[j].types, type))
                return true;
    return false;
}

static bool is_usable(const struct js_series *series, enum js_kind kind)
{
    return kind == JS_COUNTER ? series->seconds > 0 : series->has_values;
}

/* The key's column, if any device has values of it. */
static int find_key(const struct js_table *table, const char *name)
{
    for (size_t key = 0; key < table->info.n_keys; key++) {
        const struct js_key *candidate = js_table_key(table, key);
        if (!text_alike(candidate->name, name))
            continue;
        for (size_t device = 0; device < table->info.n_devices; device++)
            if (is_usable(js_table_series(table, device, key), candidate->kind))
                return (int)key;
    }
    return -1;
}

static void weaken(struct signal_reading *reading, enum js_bound bound, const char *why)
{
    if (bound & ~reading->bound && !reading->note)
        reading->note = why;
    reading->bound |= bound;
}

static void add_counter(struct signal_reading *reading, const struct js_series *series,
                        double weight)
{
    if (!is_usable(series, JS_COUNTER)) {
        if (series->has_values || series->corrections)
            weaken(reading, JS_LOWER_BOUND, "some counters gave no count");
        return;
    }
    reading->total += weight * (double)series->total;
    reading->seconds = fmax(reading->seconds, series->seconds);
    if (series->corrections & 1U << JS_TOO_FAST)
        weaken(reading, JS_ESTIMATE, "a counter rose faster than the hardware can");
    if (series->coverage < FULL_COVERAGE)
        weaken(reading, JS_ESTIMATE, "the counters ran for part of the time, and were scaled up");
    weaken(reading, weight < 0 && series->bound ? JS_ESTIMATE : series->bound,
           series->bound == JS_LOWER_BOUND ? "a counter was reset, or missed part of the time"
                                           : "this CPU's events do not count it exactly");
}

/* A time at which any part is absent has no level. */
static void add_gauge(double *levels, size_t n_times, const struct js_series *series, double weight)
{
    for (size_t row = 0; series->has_values && row < n_times; row++)
        levels[row] +=
            series->states[row] == JS_ABSENT ? NAN : weight * (double)series->values[row];
}

static void follow_recipe(const struct recipe *recipe, const struct js_table *table, double *levels,
                          struct signal_reading *reading)
{
    bool has_counters = false, has_gauges = false;
    *reading = (struct signal_reading){
        .shared = table->info.shared, .bound = recipe->bound, .note = recipe->note, .peak = NAN};
    for (size_t i = 0; i < recipe->n_terms; i++) {
        const struct signal_term *term = &recipe->terms[i];
        int key = find_key(table, term->key);
        if (key < 0 && !term->optional)
            return;
        if (key < 0) {
            weaken(reading, term->weight < 0 ? JS_UPPER_BOUND : JS_LOWER_BOUND,
                   "not all of its parts were counted");
            continue;
        }
        bool is_counter = js_table_key(table, (size_t)key)->kind == JS_COUNTER;
        has_counters |= is_counter;
        has_gauges |= !is_counter;
        for (size_t device = 0; device < table->info.n_devices; device++) {
            const struct js_series *series = js_table_series(table, device, (size_t)key);
            if (is_counter)
                add_counter(reading, series, term->weight);
            else
                add_gauge(levels, table->info.n_times, series, term->weight);
        }
    }
    if (has_gauges)
        reading->total = reading->seconds = NAN;
    for (size_t row = 0; has_gauges && row < table->info.n_times; row++)
        reading->peak = fmax(reading->peak, levels[row]);
    reading->known = has_counters ? !has_gauges : !isnan(reading->peak);
}

int signal_offer_table(const struct signal *signal, const struct js_table *table,
                       struct signal_reading *reading)
{
    for (unsigned rank = 1;
         rank <= signal->recipes.count && (!reading->rank || rank < reading->rank); rank++) {
        const struct recipe *recipe = &signal->recipes.items[rank - 1];
        if (!catalog_matches(recipe->types, table->info.type))
            continue;
        double *levels = calloc(table->info.n_times, sizeof *levels);
        if (!levels)
            return -ENOMEM;
        struct signal_reading attempt;
        follow_recipe(recipe, table, levels, &attempt);
        free(levels);
        if (attempt.known || !recipe->n_terms) {
            *reading = attempt;
            reading->rank = rank;
        }
    }
    return 0;
}

const char *signal_why_unknown(const struct signal *signal, const struct js_host *host,
                               const struct signal_reading *reading)
{
    if (reading->rank)
        return reading->note;
    if (host->timeline.samples.count < 2)
        return "the job has only one sample";
    for (size_t i = 0; i < signal->recipes.count; i++) {
        const struct recipe *recipe = &signal->recipes.items[i];
        const char *why =
            recipe->n_terms ? js_host_why_missing(host, recipe->types, recipe->terms[0].key) : NULL;
        if (why)
            return why;
    }
    return signal->missing;
}
