/* Sums of series over devices and hosts. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "reader/series/table.h"

struct js_sum {
    struct js_sum_info info;
    enum js_kind kind;
    const char *unit;
    uint64_t *values;
    uint32_t *n_present;
    double *rates, *scratch;
    struct arena memory;
};

int js_sum_new(struct js_sum **sum, struct js_error *error)
{
    *sum = calloc(1, sizeof **sum);
    return *sum ? 0 : error_no_memory(error);
}

static bool start(struct js_sum *sum, const struct js_table_info *table, const struct js_key *key)
{
    size_t n_times = table->n_times;
    const int64_t *times = arena_copy(&sum->memory, table->times, n_times, sizeof *times);
    sum->kind = key->kind;
    sum->unit = arena_strdup(&sum->memory, key->unit);
    sum->values = arena_alloc(&sum->memory, n_times, sizeof *sum->values);
    sum->n_present = arena_alloc(&sum->memory, n_times, sizeof *sum->n_present);
    sum->rates = arena_alloc(&sum->memory, n_times, sizeof *sum->rates);
    sum->scratch = arena_alloc(&sum->memory, n_times, sizeof *sum->scratch);
    if (!times || !sum->unit || !sum->values || !sum->n_present || !sum->rates || !sum->scratch)
        return false;
    for (size_t row = 0; row < n_times; row++)
        sum->rates[row] = NAN;
    sum->info =
        (struct js_sum_info){n_times, 0, times, sum->values, sum->n_present, sum->rates, JS_EXACT};
    return true;
}

/* With `apply` false it only says whether the sum would fit. */
static bool add_values(struct js_sum *sum, const struct js_series *series, bool apply)
{
    uint64_t value = 0;
    for (size_t row = 0; row < sum->info.n_times; row++) {
        bool present = series->states[row] != JS_ABSENT;
        if (present || sum->kind == JS_GAUGE)
            value = series->values[row];
        if (value > UINT64_MAX - sum->values[row])
            return false;
        if (apply) {
            sum->values[row] += value;
            sum->n_present[row] += present;
        }
    }
    return true;
}

int js_sum_add(struct js_sum *sum, const struct js_table *table, size_t device, size_t key,
               struct js_error *error)
{
    const struct js_series *series = js_table_series(table, device, key);
    if (!series)
        return error_set(error, EINVAL, "%s has no device %zu with key %zu", table->info.type,
                         device, key);
    const struct js_key *about = js_table_key(table, key);
    if (!sum->info.times && !start(sum, &table->info, about))
        return error_no_memory(error);
    size_t n_times = sum->info.n_times;
    if (about->kind != sum->kind || !text_equal(about->unit, sum->unit) ||
        table->info.n_times != n_times ||
        memcmp(table->info.times, sum->info.times, n_times * sizeof *sum->info.times) != 0)
        return error_set(error, EINVAL,
                         "%s %s on %s differs in times, kind or unit from the rest of the sum",
                         table->info.type, about->name, table->host);
    if (!add_values(sum, series, false))
        return error_set(error, EOVERFLOW, "the sum of %s %s is too large for 64 bits",
                         table->info.type, about->name);
    add_values(sum, series, true);
    sum->info.n_series++;
    sum->info.bound |= series->bound;
    if (sum->kind == JS_GAUGE || js_table_rates(table, device, key, sum->scratch, error) < 0)
        return 0;
    for (size_t row = 0; row + 1 < n_times; row++)
        if (!isnan(sum->scratch[row]))
            sum->rates[row] = (isnan(sum->rates[row]) ? 0 : sum->rates[row]) + sum->scratch[row];
    return 0;
}

const struct js_sum_info *js_sum_get_info(const struct js_sum *sum)
{
    return &sum->info;
}

void js_sum_free(struct js_sum *sum)
{
    if (sum)
        arena_free(&sum->memory);
    free(sum);
}
