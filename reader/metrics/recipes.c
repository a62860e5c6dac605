#include "reader/metrics/recipes.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/series/timeline.h"

/* Samples are a moment off their times, so this much of the sampler's interval is a whole one. */
#define WHOLE_INTERVAL 0.9

/* A scheduler's own processes may go on in a suspended job. */
#define STILL_CPUS 0.005

enum {
    N_WORK_ARRAYS = 8,
    DEVICES_BETWEEN_RELEASES = 4 /* of a large table's pages */
};

struct term_place {
    int column;      /* in the table, or -1 */
    bool has_values; /* the device in hand, in this window or an earlier one */
    bool overflowed; /* likewise; it is absent from then on */
};

/* Recipes being followed on a table. */
struct recipe_work {
    const struct js_table *table;
    int64_t interval;
    size_t n_intervals;
    size_t first, last; /* the rows that the window counts from and to */
    bool has_gaps;
    bool has_repeats; /* of a time, so that some intervals have no rates */

    const struct recipe *recipe;
    ARRAY(struct term_place) terms;
    bool is_gauge, met_carried;
    size_t n_cores; /* that were added up, for a signal that is of cores */

    /* For each interval, or for levels each time. They share one allocation, which `term` starts.
     */
    double *term, *device, *device_levels, *seconds;
    double *sum, *squares, *n_known, *levels;
};

double spread_of(double count, double sum, double squares)
{
    double variance = sum > 0 ? count * squares / (sum * sum) - 1 : 0;
    return variance > 1e-12 ? sqrt(variance) : 0;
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

/* False if memory ran out. Always end the work. */
static bool start_work(struct recipe_work *work, const struct js_table *table, int64_t interval)
{
    size_t n_times = table->info.n_times;
    const int64_t *times = table->info.times;
    *work = (struct recipe_work){table, interval, n_times - 1, table->margins.before,
                                 .last = n_times - 1 - table->margins.after};
    double *all = calloc(n_times * N_WORK_ARRAYS, sizeof *all);
    if (!all)
        return false;
    double **arrays[N_WORK_ARRAYS] = {&work->term,    &work->device, &work->device_levels,
                                      &work->seconds, &work->sum,    &work->squares,
                                      &work->n_known, &work->levels};
    for (size_t i = 0; i < N_WORK_ARRAYS; i++)
        *arrays[i] = all + i * n_times;
    for (size_t i = 0; i < work->n_intervals; i++) {
        work->seconds[i] = (double)(times[i + 1] - times[i]) / 1e9;
        work->has_gaps |= spacing_is_gap(times[i + 1] - times[i], interval);
        work->has_repeats |= times[i + 1] - times[i] < SAME_TIME;
    }
    return true;
}

static void end_work(struct recipe_work *work)
{
    free(work->terms.items);
    free(work->term);
}

static void fill_with(double *values, size_t count, double value)
{
    for (size_t i = 0; i < count; i++)
        values[i] = value;
}

static const struct js_series *series_of(const struct recipe_work *work, size_t device, size_t term)
{
    int column = work->terms.items[term].column;
    return column < 0 ? NULL : js_table_series(work->table, device, (size_t)column);
}

static void add_rates(struct recipe_work *work, const struct js_series *series, double weight)
{
    size_t n_intervals = work->n_intervals;
    js_rates(work->table->info.times, series->values, series->states, n_intervals + 1, work->term);
    size_t next = 0;
    double earlier = carried_seconds(work->table, series, &next);
    work->met_carried |= earlier > 0;
    for (size_t i = 0; earlier > 0 && i < next; i++)
        work->term[i] /=
            1 +
            earlier * 1e9 / (double)(work->table->info.times[next] - work->table->info.times[0]);
    for (size_t i = 0; i < n_intervals; i++)
        if (!isnan(work->term[i]))
            work->device[i] =
                (isnan(work->device[i]) ? 0 : work->device[i]) + weight * work->term[i];
}

/* Fills work->device. */
static void read_counters(struct recipe_work *work, size_t device)
{
    bool is_first = true, all_known = !work->has_repeats; /* every rate so far */
    for (size_t term = 0; term < work->recipe->n_terms; term++) {
        const struct js_series *series = series_of(work, device, term);
        double weight = work->recipe->terms[term].weight;
        if (!series || !series->has_values ||
            (work->terms.items[term].overflowed && !(series->corrections & 1U << JS_OVERFLOW)))
            continue;
        all_known = all_known && is_whole(series->states, work->n_intervals + 1);
        if (is_first && all_known)
            memset(work->device, 0, work->n_intervals * sizeof *work->device);
        else if (is_first)
            fill_with(work->device, work->n_intervals, NAN);
        if (!all_known)
            add_rates(work, series, weight);
        else if (series->total)
            best_kernels()->add_rates(work->device, series->values, work->seconds, weight,
                                      work->n_intervals);
        is_first = false;
    }
    if (is_first)
        fill_with(work->device, work->n_intervals, NAN);
}

/* A job whose counters are known at its begin, but not its memory, had no cgroup yet. */
static size_t rows_before_cgroup(const struct js_table *table, size_t device,
                                 const struct js_series *gauge)
{
    int user = !table->margins.has_earlier && text_equal(table->info.type, "job")
                   ? find_key(table, "user", text_likeness("user"))
                   : -1;
    if (user < 0 || js_table_series(table, device, (size_t)user)->states[0] == JS_ABSENT)
        return 0;
    size_t rows = 0;
    while (rows < table->info.n_times && gauge->states[rows] == JS_ABSENT)
        rows++;
    return rows;
}

static void add_gauge(const struct recipe_work *work, const struct js_series *series, size_t first,
                      double weight)
{
    double *restrict levels = work->device_levels;
    const uint64_t *values = series->values;
    const uint8_t *states = series->states;
    for (size_t row = first, end = work->n_intervals + 1; row < end; row++)
        levels[row] += states[row] == JS_ABSENT ? NAN : weight * (double)values[row];
}

/* Likewise, and work->device_levels. A time at which any part is absent has no level. Gives the
 * device's total, or NaN if it has none. */
static double read_gauges(struct recipe_work *work, size_t device)
{
    const int64_t *times = work->table->info.times;
    double *levels = work->device_levels, total = NAN;
    memset(levels, 0, (work->n_intervals + 1) * sizeof *levels);
    for (size_t term = 0; term < work->recipe->n_terms; term++) {
        const struct js_series *series = series_of(work, device, term);
        double weight = work->recipe->terms[term].weight;
        if (!work->terms.items[term].has_values)
            continue;
        total = 0;
        if (!series)
            fill_with(levels, work->n_intervals + 1, NAN);
        else
            add_gauge(work, series, rows_before_cgroup(work->table, device, series), weight);
    }
    double *restrict means = work->device;
    const double *seconds = work->seconds;
    bool has_none = isnan(total), has_gaps = work->has_gaps;
    for (size_t i = work->first, last = work->last; i < last; i++) {
        bool is_gap = has_gaps && spacing_is_gap(times[i + 1] - times[i], work->interval);
        means[i] = is_gap || has_none ? NAN : (levels[i] + levels[i + 1]) / 2;
        if (!isnan(means[i]))
            total += means[i] * seconds[i];
    }
    return total;
}

int recipe_device_rates(const struct recipe *recipe, const struct js_table *table, size_t device,
                        double *rates)
{
    struct recipe_work work;
    int fits =
        start_work(&work, table, 0) && ARRAY_RESERVE(work.terms, recipe->n_terms) ? 1 : -ENOMEM;
    bool has_counters = false;
    work.recipe = recipe;
    for (size_t i = 0; fits > 0 && i < recipe->n_terms; i++) {
        int key = find_key(table, recipe->terms[i].key, recipe->terms[i].likeness);
        work.terms.items[i] = (struct term_place){
            key, key >= 0 && js_table_series(table, device, (size_t)key)->has_values, false};
        if (key < 0)
            fits = recipe->terms[i].optional;
        else if (js_table_key(table, (size_t)key)->kind == JS_COUNTER)
            has_counters = true;
        else
            work.is_gauge = true;
    }
    if (fits > 0 && (fits = has_counters != work.is_gauge)) {
        if (work.is_gauge)
            read_gauges(&work, device);
        else
            read_counters(&work, device);
        memcpy(rates, work.device, work.n_intervals * sizeof *rates);
    }
    end_work(&work);
    js_table_release_pages(table);
    return fits;
}

/* ---- Over the devices ---- */

bool recipe_has_one_kind(const struct type_totals *type, const struct recipe_totals *sums,
                         bool *is_gauge)
{
    bool has_counters = false;
    *is_gauge = false;
    for (size_t i = 0; i < sums->recipe->n_terms; i++) {
        if (sums->keys[i] >= 0 && type->keys.items[sums->keys[i]].is_gauge)
            *is_gauge = true;
        else if (sums->keys[i] >= 0)
            has_counters = true;
    }
    return has_counters != *is_gauge;
}

bool recipe_list_devices(const struct type_totals *type, struct recipe_totals *sums)
{
    if (!ARRAY_RESERVE(sums->devices, type->devices.count))
        return false;
    for (; sums->devices.count < type->devices.count; sums->devices.count++)
        sums->devices.items[sums->devices.count].is_taken =
            recipe_takes_device(sums->recipe, type->devices.items[sums->devices.count]);
    return true;
}

static void place_terms(struct recipe_work *work, const struct table_match *match,
                        struct recipe_totals *sums)
{
    for (size_t i = 0; i < sums->recipe->n_terms; i++) {
        const struct recipe_term *term = &sums->recipe->terms[i];
        int column = sums->keys[i] < 0 ? find_key(work->table, term->key, term->likeness)
                                       : (int)work->table->info.n_keys - 1;
        if (sums->keys[i] < 0 && column >= 0)
            sums->keys[i] = (int)match->keys[column];
        while (column >= 0 && match->keys[column] != (size_t)sums->keys[i])
            column--;
        work->terms.items[i].column = column;
    }
}

/* How many of its terms the device has had values of. */
static size_t note_known_terms(struct recipe_work *work, const struct type_totals *type,
                               const struct recipe_totals *sums, size_t device)
{
    const struct series_total *series = type->series + device * type->keys.count;
    size_t count = 0;
    for (size_t i = 0; sums->devices.items[device].is_taken && i < sums->recipe->n_terms; i++) {
        int key = sums->keys[i];
        work->terms.items[i].overflowed = key >= 0 && series[key].corrections & 1U << JS_OVERFLOW;
        count += work->terms.items[i].has_values =
            key >= 0 && (work->is_gauge ? series[key].has_values : series[key].seconds > 0);
    }
    return count;
}

/* A device that appears late shows that the sums so far lacked too much to count. */
static void count_devices(struct recipe_work *work, const struct type_totals *type,
                          struct recipe_totals *sums, bool highest)
{
    size_t n_devices = 0, n_levels = 0;
    for (size_t device = 0; device < type->devices.count; device++) {
        size_t n_terms = note_known_terms(work, type, sums, device);
        n_devices += n_terms > 0;
        n_levels += work->is_gauge ? n_terms : 0;
    }
    if (n_levels > sums->n_levels ||
        (type->per_cpu && (double)sums->n_devices < LEAST_FOR_AN_ESTIMATE * (double)n_devices)) {
        sums->seconds = sums->total = sums->squares = sums->still_seconds = sums->still_total = 0;
        sums->n_intervals = 0;
        sums->recent = sums->latest = (struct signal_part){0};
        for (size_t i = 0; i < sums->intervals.count; i++)
            sums->intervals.items[i] = (struct signal_part){0};
        if (!highest || !work->is_gauge) {
            sums->peak = NAN;
            sums->starts_known = sums->is_ever_positive = false;
        }
    }
    sums->n_devices = n_devices;
    sums->n_levels = n_levels;
}

static void add_levels(struct recipe_work *work, bool takes_highest)
{
    for (size_t row = work->first; row <= work->last; row++)
        work->levels[row] = takes_highest ? fmax(work->levels[row], work->device_levels[row])
                                          : work->levels[row] + work->device_levels[row];
}

static void add_devices(struct recipe_work *work, const struct table_match *match,
                        struct recipe_totals *sums, bool highest)
{
    size_t n_added = 0, n_times = work->n_intervals + 1;
    memset(work->sum, 0, 4 * n_times * sizeof *work->sum); /* and the three after it */
    for (size_t device = 0; device < work->table->info.n_devices; device++) {
        if (!note_known_terms(work, match->type, sums, match->devices[device]))
            continue;
        if (work->is_gauge) {
            sums->devices.items[match->devices[device]].total += read_gauges(work, device);
            add_levels(work, highest && n_added);
        } else {
            read_counters(work, device);
        }
        best_kernels()->add_known((struct moments){work->n_known, work->sum, work->squares},
                                  work->device, work->n_intervals);
        if (n_added++ % DEVICES_BETWEEN_RELEASES == 0)
            js_table_release_pages(work->table);
    }
    if (work->is_gauge && n_added < (highest ? 1 : sums->n_devices))
        fill_with(work->levels, n_times, NAN);
}

static size_t core_of(const struct table_match *match, size_t device)
{
    uint32_t cpu = device_tag(SCOPE_CPU, match->table->devices[device]);
    return cpu < CPULIST_MAX ? topology_core(match->totals->topology, cpu) : CPULIST_MAX + device;
}

/* Sums up the threads of the core that `first` lies on, in work->device_levels. */
static void add_threads(struct recipe_work *work, const struct table_match *match,
                        struct recipe_totals *sums, size_t first, size_t *cores)
{
    size_t core = cores[first];
    memset(work->device_levels, 0, work->n_intervals * sizeof *work->device_levels);
    for (size_t device = first; device < work->table->info.n_devices; device++) {
        if (cores[device] != core)
            continue;
        cores[device] = SIZE_MAX;
        sums->devices.items[match->devices[device]].is_sibling = device != first;
        note_known_terms(work, match->type, sums, match->devices[device]);
        read_counters(work, device);
        for (size_t i = 0; i < work->n_intervals; i++)
            work->device_levels[i] += work->device[i];
    }
}

/* As add_devices, where a core is as busy as its threads together, and at most 1. */
static bool add_cores(struct recipe_work *work, const struct table_match *match,
                      struct recipe_totals *sums)
{
    size_t n_devices = work->table->info.n_devices, *cores = calloc(n_devices + 1, sizeof *cores);
    memset(work->sum, 0, 4 * (work->n_intervals + 1) * sizeof *work->sum);
    for (size_t device = 0; cores && device < n_devices; device++)
        cores[device] = note_known_terms(work, match->type, sums, match->devices[device])
                            ? core_of(match, device)
                            : SIZE_MAX;
    for (size_t device = 0; cores && device < n_devices; device++) {
        if (cores[device] == SIZE_MAX)
            continue;
        add_threads(work, match, sums, device, cores);
        double *busy = work->device_levels, total = 0;
        for (size_t i = work->first; i < work->last; i++) {
            busy[i] = busy[i] > 1 ? 1 : busy[i];
            total += isnan(busy[i]) ? 0 : busy[i] * work->seconds[i];
        }
        sums->devices.items[match->devices[device]].total += total;
        best_kernels()->add_known((struct moments){work->n_known, work->sum, work->squares}, busy,
                                  work->n_intervals);
        if (work->n_cores++ % DEVICES_BETWEEN_RELEASES == 0)
            js_table_release_pages(work->table);
    }
    free(cores);
    return cores;
}

/* ---- Over time ---- */

/* Parts that are read one after another, or that overlap, can give a difference below 0. */
static void drop_negative_levels(struct recipe_work *work)
{
    for (size_t row = work->first; row <= work->last; row++) {
        if (work->levels[row] < 0) {
            work->levels[row] = NAN;
            work->n_known[row] = work->n_known[row ? row - 1 : 0] = 0;
        }
    }
}

void signal_part_add(struct signal_part *into, const struct signal_part *part, double share,
                     bool takes_peak)
{
    if (takes_peak || !into->seconds)
        into->peak = into->peak > part->peak ? into->peak : part->peak;
    into->total += share * part->total;
    into->seconds += share * part->seconds;
    into->device_spread +=
        (part->device_spread - into->device_spread) * share * part->seconds / into->seconds;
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
        /* A sample that is a moment off its time must not carry a peak into the next interval. */
        signal_part_add(&intervals[i], part, share,
                        2 * share >= 1 || 2 * (to - from) >= grid.times[i + 1] - grid.times[i]);
    }
    return first;
}

static size_t find_interval(struct grid grid, int64_t time)
{
    size_t low = 0, high = grid.n_intervals;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (grid.times[middle + 1] <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Samples at other jobs' begins and ends cut an interval into pieces too short to show. */
static void note_latest(struct recipe_totals *sums, const struct signal_part *part,
                        int64_t interval)
{
    signal_part_add(&sums->recent, part, 1, true);
    if (sums->recent.seconds >= WHOLE_INTERVAL * (double)interval / 1e9) {
        sums->latest = sums->recent;
        sums->recent = (struct signal_part){0};
    }
}

static void add_intervals(const struct recipe_work *work, const struct table_match *match,
                          struct recipe_totals *sums)
{
    const int64_t *times = work->table->info.times;
    bool is_running = match->totals->plan->is_running;
    double n_devices = (double)(work->n_cores ? work->n_cores : sums->n_devices);
    double needed = work->is_gauge         ? n_devices
                    : match->type->per_cpu ? LEAST_FOR_AN_ESTIMATE * n_devices
                                           : 1;
    size_t next = sums->intervals.count ? find_interval(match->grid, times[work->first]) : 0;
    if (!match->follows)
        sums->recent = sums->latest = (struct signal_part){0};
    for (size_t i = work->first; i < work->last; i++) {
        if (work->n_known[i] < needed) {
            sums->recent = sums->latest = (struct signal_part){0};
            continue;
        }
        struct signal_part part = {
            work->sum[i] * work->seconds[i], work->seconds[i],
            .peak = work->is_gauge ? fmax(work->levels[i], work->levels[i + 1]) : work->sum[i]};
        sums->n_intervals++;
        sums->seconds += part.seconds;
        sums->total += part.total;
        sums->squares += part.total * work->sum[i];
        if (i < match->totals->is_still.count && match->totals->is_still.items[i]) {
            sums->still_seconds += part.seconds;
            sums->still_total += part.total;
        }
        if (part.peak > sums->peak || isnan(sums->peak))
            sums->peak = part.peak;
        if (sums->intervals.count || is_running)
            part.device_spread = spread_of(work->n_known[i], work->sum[i], work->squares[i]);
        if (sums->intervals.count)
            next = share_out(&part, times + i, match->grid, next, sums->intervals.items);
        if (is_running)
            note_latest(sums, &part, work->interval);
    }
}

static void note_levels(const struct recipe_work *work, struct recipe_totals *sums)
{
    for (size_t row = work->first; row <= work->last; row++) {
        if (work->levels[row] > sums->peak || isnan(sums->peak))
            sums->peak = work->levels[row];
        sums->is_ever_positive |= work->levels[row] > 0;
    }
    if (!work->table->margins.has_earlier)
        sums->starts_known = !isnan(work->levels[0]);
    sums->ends_known = !isnan(work->levels[work->last]);
}

static bool note_stillness(const struct recipe_work *work, struct host_totals *totals)
{
    if (!ARRAY_RESERVE(totals->is_still, work->n_intervals + 1))
        return false;
    for (size_t i = 0; i < work->n_intervals; i++)
        totals->is_still.items[i] = work->n_known[i] > 0 && work->sum[i] < STILL_CPUS;
    totals->is_still.count = work->n_intervals;
    return true;
}

static bool lacks_a_term(const struct recipe_totals *sums)
{
    for (size_t i = 0; i < sums->recipe->n_terms; i++)
        if (sums->keys[i] < 0 && !sums->recipe->terms[i].optional)
            return true;
    return false;
}

static bool follow_recipe(struct recipe_work *work, const struct table_match *match,
                          struct recipe_totals *sums)
{
    const struct summary_plan *plan = match->totals->plan;
    const struct signal *signal = &plan->definitions->signals.items[sums->signal];
    if (signal->per_core && match->totals->topology->n_threads < 2)
        return true;
    work->recipe = sums->recipe;
    if (!ARRAY_RESERVE(work->terms, sums->recipe->n_terms))
        return false;
    place_terms(work, match, sums);
    if (!recipe_has_one_kind(match->type, sums, &work->is_gauge))
        return true;
    if (!recipe_list_devices(match->type, sums))
        return false;
    count_devices(work, match->type, sums, signal->highest_device);
    if (!sums->n_devices || lacks_a_term(sums))
        return true;
    if (!plan->signals_over_time || plan->signals_over_time[sums->signal]) {
        if (!ARRAY_RESERVE(sums->intervals, match->grid.n_intervals))
            return false;
        sums->intervals.count = match->grid.n_intervals;
    }
    work->met_carried = false;
    work->n_cores = 0;
    if (!signal->per_core || work->is_gauge)
        add_devices(work, match, sums, signal->highest_device);
    else if (!add_cores(work, match, sums))
        return false;
    sums->lacks_rates |= work->met_carried;
    if (work->is_gauge && signal->if_zero)
        drop_negative_levels(work);
    add_intervals(work, match, sums);
    if (work->is_gauge)
        note_levels(work, sums);
    return !text_equal(signal->name, "cpu_time") || !text_equal(match->type->name, "job") ||
           note_stillness(work, match->totals);
}

bool recipes_follow(const struct table_match *match)
{
    if (!match->type->recipes.count)
        return true;
    struct recipe_work work;
    bool good = start_work(&work, match->table, match->totals->interval);
    for (size_t i = 0; good && i < match->type->recipes.count; i++)
        good = follow_recipe(&work, match, &match->type->recipes.items[i]);
    end_work(&work);
    js_table_release_pages(match->table);
    return good;
}
