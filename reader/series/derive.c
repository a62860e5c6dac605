#include "reader/series/derive.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/series/carry.h"
#include "record/recipe.h"

__extension__ typedef __int128 int128;

/* A series while it can still be written. */
struct series_ref {
    uint64_t *values;
    uint8_t *states;
    struct js_series *series;
};

static struct series_ref series_at(struct js_table *table, size_t device, size_t key)
{
    size_t offset = table_offset(table, device, key);
    return (struct series_ref){table->values + offset, table->states + offset,
                               &table->series[device * table->info.n_keys + key]};
}

int add_sum_columns(struct js_table *table, const struct catalog_type *known)
{
    for (size_t i = 0, n_stored = table->columns.count; i < n_stored; i++) {
        struct sum_share share;
        const char *adds = rec_fact(table->columns.items[i].facts, "adds");
        while (sum_next_share(&adds, &share) && table->columns.count < n_stored + 64) {
            if (table_column(table, share.sum) >= 0 ||
                (table->only_key && !text_equal(share.sum, table->only_key)))
                continue;
            const struct catalog_key *entry = known ? catalog_key(known, share.sum) : NULL;
            struct column sum = {.key = {arena_strdup(&table->memory, share.sum), JS_COUNTER,
                                         entry ? entry->key.unit : "", entry ? entry->about : "",
                                         64},
                                 .scale = 1,
                                 .is_sum = true};
            if (!sum.key.name || table_add_column(table, sum) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

static void erase(struct series_ref ref, size_t from, size_t n_times)
{
    memset(ref.values + from, 0, (n_times - from) * sizeof *ref.values);
    memset(ref.states + from, JS_ABSENT, n_times - from);
}

static void remeasure(const struct js_table *table, struct series_ref ref)
{
    measure_counter(table->info.times, table->info.n_times, table->margins, ref.values, ref.states,
                    ref.series);
}

static void note(struct js_table *table, struct series_ref ref, enum js_correction kind, size_t row)
{
    if (row_counts(table->margins, table->info.n_times, row))
        note_correction(table->info.corrections, ref.series, kind);
}

static struct timing *timing_of(const struct js_table *table, struct series_ref ref)
{
    return &table->timings[ref.series - table->series];
}

static int64_t carried_from(const struct js_table *table, struct series_ref ref)
{
    return table->carried_from ? table->carried_from[ref.series - table->series] : 0;
}

static void overflow_at(struct js_table *table, struct series_ref ref, size_t row)
{
    note(table, ref, JS_OVERFLOW, row);
    erase(ref, row, table->info.n_times);
}

/* The columns that hold a count's perf times, or -1. They change if the events are regrouped. */
struct timers {
    int enabled, running;
};

static int timer_column(const struct js_table *table, size_t key, struct rec_facts facts,
                        const char *fact)
{
    const char *name = rec_fact(facts, fact);
    int index = name ? table_column(table, name) : -1;
    if (index < 0 || (size_t)index == key || table->columns.items[key].key.kind != JS_COUNTER)
        return -1;
    const struct column *timer = &table->columns.items[index];
    return timer->key.kind == JS_COUNTER && !timer->is_sum ? index : -1;
}

static struct timers timers_of(const struct js_table *table, size_t key, struct rec_facts facts)
{
    struct timers timers = {timer_column(table, key, facts, "enabled"),
                            timer_column(table, key, facts, "running")};
    return timers.enabled < 0 || timers.running < 0 ? (struct timers){-1, -1} : timers;
}

/* True if they are the same in every row. */
static bool find_timers(const struct js_table *table, size_t key, struct timers *of_row)
{
    bool steady = true;
    for (size_t row = 0; row < table->info.n_times; row++) {
        const struct rec_type *type = table->stored[row];
        if (row && type == table->stored[row - 1]) {
            of_row[row] = of_row[row - 1];
            continue;
        }
        int place = type ? rec_key_index(type, table->columns.items[key].key.name) : -1;
        of_row[row] =
            timers_of(table, key, place < 0 ? (struct rec_facts){0} : type->keys[place].facts);
        steady &=
            of_row[row].enabled == of_row[0].enabled && of_row[row].running == of_row[0].running;
    }
    return steady && of_row[0].enabled >= 0;
}

static bool always_ran(struct js_table *table, size_t device, struct timers timers)
{
    size_t n_times = table->info.n_times;
    struct series_ref enabled = series_at(table, device, (size_t)timers.enabled);
    struct series_ref running = series_at(table, device, (size_t)timers.running);
    return is_whole(enabled.states, n_times) && is_whole(running.states, n_times) &&
           memcmp(enabled.values, running.values, n_times * sizeof *enabled.values) == 0;
}

static void scale_multiplexed(struct js_table *table, size_t device, struct series_ref count,
                              const struct timers *timers)
{
    uint64_t total = 0, raw_before = 0;
    uint64_t all_wanted = 0, all_ran = 0;
    size_t before = SIZE_MAX;
    for (size_t row = 0; row < table->info.n_times; row++) {
        bool is_timed = timers[row].enabled >= 0;
        struct series_ref enabled =
            series_at(table, device, is_timed ? (size_t)timers[row].enabled : 0);
        struct series_ref running =
            series_at(table, device, is_timed ? (size_t)timers[row].running : 0);
        if (!is_timed || count.states[row] == JS_ABSENT || enabled.states[row] == JS_ABSENT ||
            running.states[row] == JS_ABSENT ||
            (!row && (carried_from(table, count) != carried_from(table, enabled) ||
                      carried_from(table, count) != carried_from(table, running)))) {
            count.values[row] = count.states[row] = JS_ABSENT;
            continue;
        }
        bool follows = before < row && timers[before].enabled == timers[row].enabled &&
                       timers[before].running == timers[row].running;
        uint128 part = follows ? count.values[row] - raw_before : 0;
        uint64_t wanted = follows ? enabled.values[row] - enabled.values[before] : 0;
        uint64_t ran = follows ? running.values[row] - running.values[before] : 0;
        if ((wanted && !ran) || (before < row && !follows)) {
            note(table, count, follows ? JS_UNSCHEDULED : JS_REPROGRAMMED, row);
            count.states[row] = JS_PRESENT_AFTER_UNKNOWN;
        } else if (ran < wanted) {
            note(table, count, JS_MULTIPLEXED, row);
            part = multiplexed_count(part, wanted, ran);
        }
        if (part > UINT64_MAX - total) {
            overflow_at(table, count, row);
            break;
        }
        raw_before = count.values[row];
        count.values[row] = total += (uint64_t)part;
        if (row_counts(table->margins, table->info.n_times, row)) {
            all_wanted += wanted;
            all_ran += ran;
        }
        before = row;
    }
    *timing_of(table, count) = (struct timing){all_wanted, all_ran};
    if (all_ran < all_wanted)
        count.series->coverage = (double)all_ran / (double)all_wanted;
    /* If it never ran, its count is unknown, and not 0. */
    if (count.series->coverage == 0 && !table->margins.has_earlier && !table->margins.has_later)
        erase(count, 0, table->info.n_times);
    remeasure(table, count);
}

static void scale_to_unit(struct js_table *table, const struct column *column,
                          struct series_ref ref)
{
    size_t last = table->info.n_times - 1;
    if (column->key.kind == JS_COUNTER && ref.states[last] && !ref.values[last])
        return;
    uint64_t scale = column->scale;
    size_t n_times = table->info.n_times;
    for (size_t row = best_kernels()->scale(ref.values, n_times, scale); row < n_times; row++) {
        if (!__builtin_mul_overflow(ref.values[row], scale, &ref.values[row]))
            continue;
        note(table, ref, JS_OVERFLOW, row);
        ref.values[row] = ref.states[row] = JS_ABSENT;
    }
    ref.series->total *= column->scale;
    if (column->key.kind == JS_COUNTER && ref.series->corrections & 1U << JS_OVERFLOW)
        remeasure(table, ref);
}

static enum js_bound stated_bound(const struct column *column)
{
    const char *bound = rec_fact(column->facts, "bound");
    return !bound                       ? JS_EXACT
           : text_equal(bound, "upper") ? JS_UPPER_BOUND
           : text_equal(bound, "lower") ? JS_LOWER_BOUND
                                        : JS_ESTIMATE;
}

static void clean_gauge(struct series_ref ref, size_t n_times)
{
    size_t row = best_kernels()->find_other_state(ref.states, JS_PRESENT, 0, 0, n_times);
    unsigned any = row > 0;
    for (; row < n_times; row++)
        any |= ref.states[row] &= JS_PRESENT;
    *ref.series = (struct js_series){.has_values = any, .coverage = 1};
}

static void inherit(const struct js_table *table, struct js_series *sum,
                    const struct js_series *part, int32_t weight)
{
    struct timing *timings = table->timings;
    if (timings && (part->coverage < sum->coverage || !timings[sum - table->series].wanted))
        timings[sum - table->series] = timings[part - table->series];
    sum->corrections |= part->corrections;
    sum->bound |= weight < 0 && part->bound ? JS_ESTIMATE : part->bound;
    if (part->coverage < sum->coverage)
        sum->coverage = part->coverage;
}

/* A sum has a value only where all its parts do. */
static void add_part(const struct js_table *table, struct series_ref sum, int128 *totals,
                     struct series_ref part, int32_t weight)
{
    for (size_t row = 0; row < table->info.n_times; row++) {
        totals[row] += (int128)part.values[row] * weight;
        if (sum.states[row] != JS_ABSENT && part.states[row] != JS_PRESENT)
            sum.states[row] = part.states[row];
    }
    inherit(table, sum.series, part.series, weight);
}

/* Nearly always the parts are whole, none is subtracted, and their sum fits. */
static bool make_plain_sum(struct js_table *table, size_t device, struct series_ref sum,
                           const int32_t *weights)
{
    size_t n_times = table->info.n_times;
    uint128 total = 0;
    for (size_t key = 0; key < table->info.n_keys; key++) {
        struct series_ref part = series_at(table, device, key);
        if (weights[key] < 0 || (weights[key] && !is_whole(part.states, n_times)))
            return false;
        total += (uint128)part.values[n_times - 1] * (uint32_t)weights[key];
    }
    if (total > UINT64_MAX)
        return false;
    for (size_t key = 0; key < table->info.n_keys; key++) {
        struct series_ref part = series_at(table, device, key);
        uint64_t weight = (uint64_t)weights[key];
        if (!weight)
            continue;
        for (size_t row = 0; row < n_times; row++)
            sum.values[row] += part.values[row] * weight;
        inherit(table, sum.series, part.series, weights[key]);
    }
    return true;
}

/* Row 0 of parts that were carried from different times is no sum. */
static void carry_sum(struct js_table *table, size_t device, struct series_ref sum,
                      const int32_t *weights)
{
    int64_t *time = &table->carried_from[sum.series - table->series];
    for (size_t key = 0, n_parts = 0; key < table->info.n_keys; key++) {
        int64_t own = carried_from(table, series_at(table, device, key));
        if (weights[key] && !n_parts++)
            *time = own;
        else if (weights[key] && own != *time)
            sum.states[0] = JS_ABSENT;
    }
}

static void make_sum(struct js_table *table, size_t device, size_t key, const int32_t *weights,
                     int128 *totals)
{
    size_t n_times = table->info.n_times, before = SIZE_MAX;
    struct series_ref sum = series_at(table, device, key);
    *sum.series = (struct js_series){.coverage = 1};
    memset(sum.states, JS_PRESENT, n_times);
    if (make_plain_sum(table, device, sum, weights)) {
        remeasure(table, sum);
        return;
    }
    memset(totals, 0, n_times * sizeof *totals);
    for (size_t part = 0; part < table->info.n_keys; part++)
        if (weights[part])
            add_part(table, sum, totals, series_at(table, device, part), weights[part]);
    if (table->carried_from)
        carry_sum(table, device, sum, weights);
    int128 total = 0;
    for (size_t row = 0; row < n_times; row++) {
        if (sum.states[row] == JS_ABSENT)
            continue;
        /* With negative weights, multiplexing can make an interval come out below 0. */
        if (before < row && totals[row] > totals[before])
            total += totals[row] - totals[before];
        if (total > UINT64_MAX) {
            overflow_at(table, sum, row);
            break;
        }
        sum.values[row] = (uint64_t)total;
        before = row;
    }
    remeasure(table, sum);
}

static int make_sums(struct js_table *table, size_t key)
{
    int32_t *weights = calloc(table->info.n_keys, sizeof *weights);
    int128 *totals = calloc(table->info.n_times, sizeof *totals);
    bool good = weights && totals;
    const struct column *columns = table->columns.items;
    for (size_t part = 0; good && part < table->info.n_keys; part++)
        if (columns[part].key.kind == JS_COUNTER)
            weights[part] = sum_weight(columns[part].facts, columns[key].key.name);
    for (size_t device = 0; good && device < table->info.n_devices; device++)
        make_sum(table, device, key, weights, totals);
    free(weights);
    free(totals);
    return good ? 0 : -ENOMEM;
}

static bool note_carried(struct js_table *table, struct series_ref ref, int64_t time)
{
    if (!table->carried_from)
        table->carried_from =
            arena_alloc(&table->memory, table->info.n_devices * table->info.n_keys,
                        sizeof *table->carried_from);
    if (table->carried_from)
        table->carried_from[ref.series - table->series] = time;
    return table->carried_from;
}

static bool correct_series(struct js_table *table, struct corrector *corrector, size_t device,
                           size_t key)
{
    const struct column *column = &table->columns.items[key];
    const char *name = table->devices[device];
    struct series_ref ref = series_at(table, device, key);
    if (column->key.kind == JS_GAUGE || column->is_sum) {
        clean_gauge(ref, table->info.n_times);
        return true;
    }
    struct counter_rules rules = column->rules;
    /* The limits are those of one CPU, and a device such as `command` spans many. */
    if (table->per_cpu && !text_is_digit(*name))
        rules.max_rate = 0;
    struct carry *carry = table->carry;
    corrector->used_carried = false;
    corrector->carried = carry && carry->list.count ? carry_get(carry, name, column->key.name)
                                                    : (struct last_reading){0};
    int64_t from = corrector->carried.time;
    if (table->flat[device * table->info.n_keys + key])
        correct_flat_counter(corrector, &rules, ref.values, ref.states, ref.series);
    else
        correct_counter(corrector, &rules, ref.values, ref.states, ref.series);
    if (!carry || (!from && !corrector->carried.time))
        return true;
    return (!corrector->used_carried || note_carried(table, ref, from)) &&
           carry_set(carry, name, column->key.name, corrector->carried);
}

static int correct_all(struct js_table *table, int64_t interval)
{
    struct corrector corrector = {.times = table->info.times,
                                  .n_times = table->info.n_times,
                                  .interval = interval,
                                  .corrections = table->info.corrections,
                                  .margins = table->margins};
    bool good = corrector_start(&corrector) == 0;
    for (size_t key = 0; key < table->info.n_keys; key++)
        for (size_t device = 0; good && device < table->info.n_devices; device++)
            good = correct_series(table, &corrector, device, key);
    table->last_doubt = corrector.last_doubt;
    corrector_finish(&corrector);
    return good ? 0 : -ENOMEM;
}

static bool finish_column(struct js_table *table, size_t key, struct timers *timers)
{
    const struct column *column = &table->columns.items[key];
    bool is_timed = timers_of(table, key, column->facts).enabled >= 0;
    bool steady = is_timed && find_timers(table, key, timers);
    enum js_bound bound = stated_bound(column);
    if (is_timed && !table->timings &&
        !(table->timings = arena_alloc(&table->memory, table->info.n_devices * table->info.n_keys,
                                       sizeof *table->timings)))
        return false;
    for (size_t device = 0; device < table->info.n_devices; device++) {
        struct series_ref ref = series_at(table, device, key);
        if (is_timed && !(steady && is_whole(ref.states, table->info.n_times) &&
                          always_ran(table, device, *timers)))
            scale_multiplexed(table, device, ref, timers);
        else if (is_timed)
            timing_of(table, ref)->wanted = timing_of(table, ref)->ran =
                series_at(table, device, (size_t)timers->enabled).series->total;
        if (column->scale != 1)
            scale_to_unit(table, column, ref);
        ref.series->bound |= bound;
    }
    return true;
}

int derive_table(struct js_table *table, int64_t interval)
{
    table->series = arena_alloc(&table->memory, table->info.n_devices * table->info.n_keys,
                                sizeof *table->series);
    struct timers *timers = arena_alloc(&table->memory, table->info.n_times, sizeof *timers);
    if (!table->series || !timers || correct_all(table, interval) < 0)
        return -ENOMEM;
    for (size_t key = 0; key < table->info.n_keys; key++) { /* the sums come last */
        if (table->columns.items[key].is_sum ? make_sums(table, key) < 0
                                             : !finish_column(table, key, timers))
            return -ENOMEM;
    }
    return 0;
}
