#include "daemon/calibrate/counting.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/recipe.h"

#define READ_TIMEOUT (3 * NS_PER_SECOND)

static const char *const sums[N_CHECKS] = {"FLOPS", "VECTOR_FLOPS"};

static const struct rec_rows *table_of(const struct counting *counting, enum check check)
{
    const struct runner *runner = calibration_runner(counting->sources, check);
    return runner->has_values && runner->source.tables.count ? &runner->source.tables.items[0]->rows
                                                             : NULL;
}

bool counting_start(struct counting *counting)
{
    source_set_read(counting->sources, READ_TIMEOUT, -1);
    counting->sources->types_changed = false;
    for (enum check check = 0; check < N_CHECKS; check++) {
        const struct rec_rows *table = table_of(counting, check);
        size_t n_cells = table ? rec_rows_cells(table) : 0;
        if (!ARRAY_RESERVE(counting->before[check], n_cells))
            return false;
        counting->before[check].count = n_cells;
        for (size_t i = 0; i < n_cells; i++)
            counting->before[check].items[i] =
                table->present.items[i] ? table->values.items[i] : UINT64_MAX;
    }
    return true;
}

static double weight_of(const struct rec_key *key, enum check check)
{
    return (double)key->scale *
           (sums[check] ? sum_weight(key->facts, sums[check]) : text_ends(key->name, "_bytes"));
}

/* NaN if it was not read both times, or has started anew. */
static double rise(const struct rec_rows *table, const uint64_t *before, size_t cell)
{
    uint64_t now = table->values.items[cell];
    return table->present.items[cell] && now >= before[cell] ? (double)(now - before[cell]) : NAN;
}

static double timer_rise(const struct rec_rows *table, const uint64_t *before, size_t row,
                         const struct rec_key *key, const char *fact)
{
    const char *name = rec_fact(key->facts, fact);
    int timer = name ? rec_key_index(table->type, name) : -1;
    return timer < 0 ? 1 : rise(table, before, row + (size_t)timer);
}

static struct count add_up(const struct rec_rows *table, const uint64_t *before, enum check check)
{
    struct count count = {0};
    size_t n_keys = table->type->n_keys;
    for (size_t row = 0; row < rec_rows_cells(table); row += n_keys) {
        size_t n_parts = 0;
        for (size_t i = 0; i < n_keys; i++) {
            const struct rec_key *key = &table->type->keys[i];
            double weight = weight_of(key, check);
            /* A memory channel has only some of its type's keys. */
            if (!weight || (check == CHECK_TRAFFIC && !table->present.items[row + i]))
                continue;
            n_parts++;
            count.amount += weight * rise(table, before, row + i) *
                            timer_rise(table, before, row, key, "enabled") /
                            timer_rise(table, before, row, key, "running");
            count.bound = count.bound ? count.bound : rec_fact(key->facts, "bound");
        }
        count.amount += n_parts ? 0 : NAN;
    }
    if (!isfinite(count.amount))
        return (struct count){NAN, .why_not = "the counters did not run; something may hold them"};
    return count;
}

/* NULL if the table has the sum. */
static const char *why_missing(const struct rec_type *type, enum check check)
{
    char name[32];
    for (size_t i = 0; i < type->n_keys; i++)
        if (weight_of(&type->keys[i], check))
            return NULL;
    snprintf(name, sizeof name, "missing.%s", sums[check] ? sums[check] : "");
    const char *why = rec_fact(type->facts, name);
    return why ? why : "no event adds to it";
}

static struct count count_since_start(const struct counting *counting, enum check check)
{
    const struct runner *runner = calibration_runner(counting->sources, check);
    const struct rec_rows *table = table_of(counting, check);
    const char *why = !runner->enabled ? "the config leaves out its source"
                      : !table         ? runner->error
                                       : why_missing(table->type, check);
    if (why || !table)
        return (struct count){NAN, .why_not = why};
    if (counting->sources->types_changed || rec_rows_cells(table) != counting->before[check].count)
        return (struct count){NAN, .why_not = "the counters were set up anew meanwhile"};
    if (check != CHECK_TRAFFIC && table->devices.count != counting->n_cpus)
        return (struct count){NAN, .why_not = "not every CPU is counted"};
    return add_up(table, counting->before[check].items, check);
}

void counting_stop(struct counting *counting, struct count counts[N_CHECKS])
{
    source_set_read(counting->sources, READ_TIMEOUT, -1);
    for (enum check check = 0; check < N_CHECKS; check++)
        counts[check] = count_since_start(counting, check);
}

void counting_free(struct counting *counting)
{
    for (enum check check = 0; check < N_CHECKS; check++)
        free(counting->before[check].items);
}
