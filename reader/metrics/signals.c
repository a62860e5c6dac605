#include "reader/metrics/signals.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/catalog.h"

#define FULL_COVERAGE 0.99

/* The share of its devices' time that a counter must be known for. What is left is a lower bound,
 * but only if the recipe does not overstate too: such a mix says nothing. */
#define LEAST_FOR_A_BOUND 0.5
#define LEAST_FOR_AN_ESTIMATE 0.9

enum {
    LOSING_CORRECTIONS = 1U << JS_REPROGRAMMED | 1U << JS_SATURATED | 1U << JS_UNSCHEDULED,
    N_WORK_ARRAYS = 8
};

struct found_term {
    int key; /* -1 if the table lacks it */
    double known_seconds, wanted_seconds;
    uint32_t corrections;
};

/* A recipe being followed on a table. */
struct work {
    const struct recipe *recipe;
    const struct js_table *table;
    int64_t interval;
    size_t n_intervals;
    struct found_term *terms;
    struct signal_reading reading;
    double device_squares;
    bool rules_out; /* the signal cannot be had, by later recipes either */

    /* For each interval, or for levels each time. They share one allocation, which `term` starts.
     */
    double *term, *device, *device_levels;
    double *sum, *squares, *n_known, *levels;
    double *seconds;
    bool has_repeats; /* of a time, so that some intervals have no rates */
};

double spread_of(double count, double sum, double squares)
{
    double variance = sum > 0 ? count * squares / (sum * sum) - 1 : 0;
    return variance > 1e-12 ? sqrt(variance) : 0;
}

bool signal_uses_type(const struct signal *signal, const char *type)
{
    for (size_t i = 0; i < signal->recipes.count; i++)
        if (catalog_matches(signal->recipes.items[i].types, type))
            return true;
    return false;
}

static double seconds_between(const int64_t *times, size_t from, size_t to)
{
    return (double)(times[to] - times[from]) / 1e9;
}

static bool takes_device(const struct work *work, size_t device)
{
    const struct recipe *recipe = work->recipe;
    const char *name = work->table->devices[device];
    return (!*recipe->devices || catalog_matches(recipe->devices, name)) &&
           !catalog_matches(recipe->not_devices, name);
}

/* The key's column, if any device has values of it. */
static int find_key(const struct js_table *table, const char *name, uint32_t likeness)
{
    for (size_t key = 0; key < table->info.n_keys; key++) {
        const struct column *column = &table->columns.items[key];
        if (column->likeness != likeness || !text_alike(column->key.name, name))
            continue;
        for (size_t device = 0; device < table->info.n_devices; device++)
            if (js_table_series(table, device, key)->has_values)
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

/* Whether the table has what the recipe needs, all of one kind. */
static bool find_terms(struct work *work)
{
    bool has_counters = false;
    for (size_t i = 0; i < work->recipe->n_terms; i++) {
        const struct signal_term *term = &work->recipe->terms[i];
        int key = work->terms[i].key = find_key(work->table, term->key, term->likeness);
        if (key < 0 && !term->optional)
            return false;
        if (key < 0)
            weaken(&work->reading, term->weight < 0 ? JS_UPPER_BOUND : JS_LOWER_BOUND,
                   "not all of its parts were counted");
        else if (js_table_key(work->table, (size_t)key)->kind == JS_COUNTER)
            has_counters = true;
        else
            work->reading.is_gauge = true;
    }
    return has_counters != work->reading.is_gauge;
}

/* 1, 0 if the recipe does not fit, or -ENOMEM. Always end the work. */
static int start_work(struct work *work, const struct recipe *recipe, const struct js_table *table)
{
    size_t n_times = table->info.n_times;
    *work = (struct work){recipe,
                          table,
                          .n_intervals = n_times - 1,
                          .rules_out = !recipe->n_terms,
                          .terms = calloc(recipe->n_terms + 1, sizeof *work->terms),
                          .reading = {.shared = table->info.shared,
                                      .per_cpu = table->per_cpu,
                                      .bound = recipe->bound,
                                      .note = recipe->note}};
    if (!work->terms)
        return -ENOMEM;
    if (!find_terms(work))
        return 0;
    double *all = calloc(n_times * N_WORK_ARRAYS, sizeof *all);
    if (!all)
        return -ENOMEM;
    double **arrays[N_WORK_ARRAYS] = {&work->term,   &work->device,  &work->device_levels,
                                      &work->sum,    &work->squares, &work->n_known,
                                      &work->levels, &work->seconds};
    for (size_t i = 0; i < N_WORK_ARRAYS; i++)
        *arrays[i] = all + i * n_times;
    for (size_t i = 0; i < work->n_intervals; i++) {
        work->seconds[i] = seconds_between(table->info.times, i, i + 1);
        work->has_repeats |= table->info.times[i + 1] - table->info.times[i] < SAME_TIME;
    }
    return 1;
}

static void end_work(struct work *work)
{
    free(work->terms);
    free(work->term);
}

static void assess_counter(struct work *work, const struct js_series *series, size_t term)
{
    struct signal_reading *reading = &work->reading;
    struct found_term *found = &work->terms[term];
    /* CPUs should all count all the time. Mounts and the like may come and go. */
    bool should_count = reading->per_cpu || series->corrections & LOSING_CORRECTIONS;
    found->known_seconds += series->seconds;
    found->wanted_seconds += should_count
                                 ? seconds_between(work->table->info.times, 0, work->n_intervals)
                                 : series->seconds;
    found->corrections |= series->corrections;
    if (series->seconds <= 0) {
        if (should_count || series->has_values || series->corrections)
            weaken(reading, JS_LOWER_BOUND, "some counters gave no count");
        return;
    }
    reading->whole.seconds = fmax(reading->whole.seconds, series->seconds);
    if (series->corrections & 1U << JS_TOO_FAST)
        weaken(reading, JS_ESTIMATE, "a counter rose faster than the hardware can");
    if (series->coverage < FULL_COVERAGE)
        weaken(reading, JS_ESTIMATE, "the counters ran for part of the time, and were scaled up");
    weaken(reading,
           work->recipe->terms[term].weight < 0 && series->bound ? JS_ESTIMATE : series->bound,
           series->bound == JS_LOWER_BOUND ? "a counter was reset, or missed part of the time"
                                           : "this CPU's events do not count it exactly");
}

static void fill_device_rates(struct work *work, double rate)
{
    for (size_t i = 0; i < work->n_intervals; i++)
        work->device[i] = rate;
}

static void add_rates(struct work *work, const struct js_series *series, double weight,
                      bool is_first)
{
    size_t n_intervals = work->n_intervals;
    if (is_first)
        fill_device_rates(work, NAN);
    js_rates(work->table->info.times, series->values, series->states, n_intervals + 1, work->term);
    for (size_t i = 0; i < n_intervals; i++)
        if (!isnan(work->term[i]))
            work->device[i] =
                (isnan(work->device[i]) ? 0 : work->device[i]) + weight * work->term[i];
}

/* Fills work->device. Gives the device's total, or NaN if it has none. */
static double read_counters(struct work *work, size_t device)
{
    double total = NAN;
    bool all_known = !work->has_repeats; /* every rate so far */
    for (size_t term = 0; term < work->recipe->n_terms; term++) {
        if (work->terms[term].key < 0)
            continue;
        size_t key = (size_t)work->terms[term].key;
        const struct js_series *series = js_table_series(work->table, device, key);
        double weight = work->recipe->terms[term].weight;
        assess_counter(work, series, term);
        if (series->seconds <= 0)
            continue;
        all_known = all_known && is_whole(series->states, work->n_intervals + 1);
        if (all_known && isnan(total))
            memset(work->device, 0, work->n_intervals * sizeof *work->device);
        if (!all_known)
            add_rates(work, series, weight, isnan(total));
        else if (series->total)
            best_kernels()->add_rates(work->device, series->values, work->seconds, weight,
                                      work->n_intervals);
        total = (isnan(total) ? 0 : total) + weight * (double)series->total;
    }
    if (isnan(total))
        fill_device_rates(work, NAN);
    return total;
}

/* A job whose counters are known at its begin, but not its memory, had no cgroup yet. */
static size_t rows_before_cgroup(const struct js_table *table, size_t device,
                                 const struct js_series *gauge)
{
    int user =
        text_equal(table->info.type, "job") ? find_key(table, "user", text_likeness("user")) : -1;
    if (user < 0 || js_table_series(table, device, (size_t)user)->states[0] == JS_ABSENT)
        return 0;
    size_t rows = 0;
    while (rows < table->info.n_times && gauge->states[rows] == JS_ABSENT)
        rows++;
    return rows;
}

/* Likewise, and work->device_levels. A time at which any part is absent has no level. */
static double read_gauges(struct work *work, size_t device)
{
    const int64_t *times = work->table->info.times;
    double *levels = work->device_levels, total = NAN;
    memset(levels, 0, (work->n_intervals + 1) * sizeof *levels);
    for (size_t term = 0; term < work->recipe->n_terms; term++) {
        if (work->terms[term].key < 0)
            continue;
        const struct js_series *series =
            js_table_series(work->table, device, (size_t)work->terms[term].key);
        double weight = work->recipe->terms[term].weight;
        if (!series->has_values)
            continue;
        total = 0;
        for (size_t row = rows_before_cgroup(work->table, device, series); row <= work->n_intervals;
             row++)
            levels[row] +=
                series->states[row] == JS_ABSENT ? NAN : weight * (double)series->values[row];
    }
    for (size_t i = 0; i < work->n_intervals; i++) {
        bool is_gap = spacing_is_gap(times[i + 1] - times[i], work->interval);
        work->device[i] = is_gap || isnan(total) ? NAN : (levels[i] + levels[i + 1]) / 2;
        if (!isnan(work->device[i]))
            total += work->device[i] * work->seconds[i];
    }
    return total;
}

static double read_device(struct work *work, size_t device)
{
    return work->reading.is_gauge ? read_gauges(work, device) : read_counters(work, device);
}

static void add_device(struct work *work, double total, bool highest)
{
    struct signal_reading *reading = &work->reading;
    reading->n_devices++;
    reading->n_idle_devices += total == 0;
    reading->whole.total += total;
    work->device_squares += total * total;
    best_kernels()->add_known((struct moments){work->n_known, work->sum, work->squares},
                              work->device, work->n_intervals);
    for (size_t row = 0; reading->is_gauge && row <= work->n_intervals; row++)
        work->levels[row] = highest && reading->n_devices > 1
                                ? fmax(work->levels[row], work->device_levels[row])
                                : work->levels[row] + work->device_levels[row];
}

/* Why too little was counted to say anything, or NULL. One good optional term is enough. */
static const char *why_too_little(const struct work *work)
{
    double least = work->reading.bound & JS_UPPER_BOUND ? LEAST_FOR_AN_ESTIMATE : LEAST_FOR_A_BOUND;
    uint32_t corrections = 0;
    bool any_good = false, lacks_needed = false;
    for (size_t i = 0; i < work->recipe->n_terms; i++) {
        const struct found_term *term = &work->terms[i];
        bool good = term->known_seconds > 0 && term->known_seconds >= least * term->wanted_seconds;
        any_good |= good;
        lacks_needed |= !good && !work->recipe->terms[i].optional && term->wanted_seconds > 0;
        corrections |= term->corrections;
    }
    if (any_good && !lacks_needed)
        return NULL;
    if (corrections & 1U << JS_REPROGRAMMED)
        return "its counters were set to other events during the job";
    if (corrections & 1U << JS_SATURATED)
        return "its counters stuck at their maximum";
    return corrections ? "too few of its counters gave a count"
                       : "it was counted on too few CPUs, or for too short a time";
}

static struct signal_part own_interval(const struct work *work, size_t i)
{
    const struct signal_reading *reading = &work->reading;
    double needed = reading->is_gauge  ? reading->n_devices
                    : reading->per_cpu ? LEAST_FOR_AN_ESTIMATE * reading->n_devices
                                       : 1;
    if (work->n_known[i] < needed)
        return (struct signal_part){.peak = NAN};
    double seconds = work->seconds[i];
    return (struct signal_part){work->sum[i] * seconds, seconds,
                                reading->is_gauge ? fmax(work->levels[i], work->levels[i + 1])
                                                  : work->sum[i],
                                spread_of(work->n_known[i], work->sum[i], work->squares[i])};
}

/* Shares one of the host's intervals out among the grid's. `first` is where to start looking. */
static size_t share_out(const struct signal_part *part, const int64_t *times, struct grid grid,
                        size_t first, struct signal_part *intervals)
{
    while (first < grid.n_intervals && grid.times[first + 1] <= times[0])
        first++;
    for (size_t i = first; i < grid.n_intervals && grid.times[i] < times[1]; i++) {
        int64_t from = times[0] > grid.times[i] ? times[0] : grid.times[i];
        int64_t to = times[1] < grid.times[i + 1] ? times[1] : grid.times[i + 1];
        double share = (double)(to - from) / (double)(times[1] - times[0]);
        struct signal_part *into = &intervals[i];
        /* A sample that is a moment off its time must not carry a peak into the next interval. */
        if (2 * share >= 1 || 2 * (to - from) >= grid.times[i + 1] - grid.times[i] ||
            !into->seconds)
            into->peak = into->peak > part->peak ? into->peak : part->peak;
        into->total += share * part->total;
        into->seconds += share * part->seconds;
        into->device_spread +=
            (part->device_spread - into->device_spread) * share * part->seconds / into->seconds;
    }
    return first;
}

/* The time that a gauge should be known for. A job's cgroup is not there in its prolog and epilog.
 */
static double seconds_with_levels(const struct work *work)
{
    size_t first = isnan(work->levels[0]), last = work->n_intervals;
    last -= last && isnan(work->levels[last]);
    return first < last ? seconds_between(work->table->info.times, first, last) : 0;
}

static void sum_up(struct work *work, struct grid grid)
{
    struct signal_reading *reading = &work->reading;
    double seconds = 0, total = 0, squares = 0;
    size_t first = 0, n_parts = 0;
    reading->whole.device_spread =
        spread_of(reading->n_devices, reading->whole.total, work->device_squares);
    reading->whole.peak = NAN;
    for (size_t i = 0; i < work->n_intervals; i++) {
        struct signal_part part = own_interval(work, i);
        if (part.seconds <= 0)
            continue;
        n_parts++;
        seconds += part.seconds;
        total += part.total;
        squares += part.total * work->sum[i];
        reading->whole.peak = fmax(reading->whole.peak, part.peak);
        first = share_out(&part, work->table->info.times + i, grid, first, reading->intervals);
    }
    reading->time_spread = n_parts > 1 ? spread_of(seconds, total, squares) : NAN;
    for (size_t i = 0; i < grid.n_intervals; i++)
        if (2 * reading->intervals[i].seconds < seconds_between(grid.times, i, i + 1))
            reading->intervals[i] = (struct signal_part){NAN, NAN, NAN, NAN};
    if (!reading->is_gauge)
        return;
    for (size_t row = 0; row <= work->n_intervals; row++)
        reading->whole.peak = fmax(reading->whole.peak, work->levels[row]);
    reading->whole.total = seconds > 0 ? total : NAN;
    reading->whole.seconds = seconds;
    if (seconds < LEAST_FOR_AN_ESTIMATE * seconds_with_levels(work))
        weaken(reading, JS_LOWER_BOUND, "samples are missing for part of the time");
}

/* Parts that are read one after another, or that overlap, can give a difference below 0. */
static void drop_negative_levels(struct work *work)
{
    for (size_t row = 0; row <= work->n_intervals; row++) {
        if (work->levels[row] < 0) {
            work->levels[row] = NAN;
            work->n_known[row] = work->n_known[row ? row - 1 : 0] = 0;
        }
    }
}

static bool is_ever_positive(const struct work *work)
{
    if (!work->reading.is_gauge)
        return work->reading.whole.total > 0;
    for (size_t row = 0; row <= work->n_intervals; row++)
        if (work->levels[row] > 0)
            return true;
    return false;
}

/* Leaves a note in an unknown reading only if there is something to say. False without memory. */
static bool follow_recipe(struct work *work, const struct signal *signal, struct grid grid)
{
    struct signal_reading *reading = &work->reading;
    bool any_device = false;
    for (size_t device = 0; device < work->table->info.n_devices; device++) {
        if (!takes_device(work, device))
            continue;
        any_device = true;
        double total = read_device(work, device);
        if (!isnan(total))
            add_device(work, total, signal->highest_device);
    }
    const char *why =
        any_device && !reading->is_gauge && work->n_intervals ? why_too_little(work) : NULL;
    if (!why && reading->n_devices && signal->if_zero) {
        drop_negative_levels(work);
        why = is_ever_positive(work) ? NULL : signal->if_zero;
        /* Another counter may work, but the node's level is no stand-in for the job's. */
        work->rules_out = why && reading->is_gauge;
    }
    if (why || !reading->n_devices) {
        *reading = (struct signal_reading){.note = why};
        return true;
    }
    reading->intervals = calloc(grid.n_intervals + 1, sizeof *reading->intervals);
    if (!reading->intervals)
        return false;
    sum_up(work, grid);
    reading->known = true;
    return true;
}

bool signal_offer_table(const struct signal *signal, const struct js_table *table, int64_t interval,
                        struct grid grid, struct signal_reading *reading)
{
    uint64_t sieve = catalog_name_sieve(table->info.type);
    if (!(signal->sieve & sieve))
        return true;
    for (unsigned rank = 1;
         rank <= signal->recipes.count && (!reading->rank || rank < reading->rank); rank++) {
        const struct recipe *recipe = &signal->recipes.items[rank - 1];
        if (!(recipe->sieve & sieve) || !catalog_matches(recipe->types, table->info.type))
            continue;
        struct work work;
        int fits = start_work(&work, recipe, table);
        work.interval = interval;
        bool good = fits > 0 ? follow_recipe(&work, signal, grid) : fits == 0;
        end_work(&work);
        if (!good)
            return false;
        if (work.reading.known || (work.rules_out && (reading->known || !reading->note))) {
            free(reading->intervals);
            *reading = work.reading;
            reading->rank = rank;
        } else if (fits && !reading->rank && !reading->note) {
            reading->note = work.reading.note;
        }
    }
    return true;
}

int recipe_device_rates(const struct recipe *recipe, const struct js_table *table, size_t device,
                        double *rates)
{
    struct work work;
    int fits = start_work(&work, recipe, table);
    if (fits > 0) {
        read_device(&work, device);
        memcpy(rates, work.device, work.n_intervals * sizeof *rates);
    }
    end_work(&work);
    return fits;
}

const char *signal_why_unknown(const struct signal *signal, const struct js_host *host,
                               const struct signal_reading *reading)
{
    if (reading->note)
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
