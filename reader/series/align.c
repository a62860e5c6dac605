#include "reader/series/align.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "record/counter.h"

struct row_source {
    size_t nearest;
    size_t before; /* if `between`, the time lies after this sample and before the next */
    bool between;
    bool no_counters, no_gauges;
    uint64_t part, whole, fraction; /* if `between`, how far: part / whole, and that times 2^64 */
};

struct own_samples {
    const int64_t *times;
    size_t count;
    const uint64_t *values;
    const uint8_t *states;
};

static int64_t distance(int64_t a, int64_t b)
{
    return llabs(a - b) / SAME_TIME;
}

/* Whether the time lies where a host that started late or stopped early, with no mark, has no
 * samples. A sample that is a moment off its time still counts. */
static bool is_uncovered(const struct timeline *timeline, const struct alignment *alignment,
                         int64_t time)
{
    const struct span *span = timeline->span;
    int64_t first = timeline->times.items[0], last = timeline->times.items[timeline->n_rows - 1];
    int64_t start = alignment->times[0], end = alignment->times[alignment->n_times - 1];
    int64_t slack = span->interval / 20;
    return (!span->info.has_begin && first - start > span->interval && time < first - slack) ||
           (!span->info.has_end && end - last > span->interval && time > last + slack);
}

static void plan_rows(const struct timeline *timeline, bool interpolate,
                      struct alignment *alignment)
{
    const int64_t *own = timeline->times.items, interval = timeline->span->interval;
    size_t count = timeline->n_rows, before = 0;
    for (size_t row = 0; row < alignment->n_times; row++) {
        int64_t time = alignment->times[row];
        /* Of samples with one time, the first row takes the first, and the others the last. */
        while (before + 1 < count && own[before + 1] < time + (row ? SAME_TIME : 0))
            before++;
        struct row_source source = {.nearest = before, .before = before};
        if (before + 1 < count && time - own[before] >= SAME_TIME) {
            source.nearest += distance(own[before + 1], time) <= distance(own[before], time);
            source.between = interpolate && time < own[before + 1];
            source.no_gauges = spacing_is_gap(own[before + 1] - own[before], interval) &&
                               llabs(own[source.nearest] - time) > interval / 2;
        }
        if (interpolate && row + 1 == alignment->n_times) /* the last row is the exact total */
            source = (struct row_source){.nearest = count - 1};
        if (source.between) {
            source.part = (uint64_t)(time - own[before]);
            source.whole = (uint64_t)(own[before + 1] - own[before]);
            source.fraction = (uint64_t)(((uint128)source.part << 64) / source.whole);
        }
        source.no_counters = is_uncovered(timeline, alignment, time);
        source.no_gauges |= source.no_counters;
        alignment->rows[row] = source;
    }
}

int alignment_plan(const struct timeline *timeline, const int64_t *times, size_t n_times,
                   bool interpolate, struct alignment *alignment)
{
    *alignment = (struct alignment){times, n_times, NULL};
    if (n_times == timeline->n_rows &&
        memcmp(times, timeline->times.items, n_times * sizeof *times) == 0)
        return 0;
    alignment->rows = calloc(n_times, sizeof *alignment->rows);
    if (!alignment->rows)
        return -ENOMEM;
    plan_rows(timeline, interpolate, alignment);
    return 0;
}

/* The samples with values on either side of the time, or twice the nearest if a side has none. */
static void find_neighbours(struct own_samples in, const struct row_source *source, size_t *low,
                            size_t *high)
{
    *low = *high = source->nearest;
    if (!source->between)
        return;
    size_t a = source->before, b = a + 1;
    while (a && in.states[a] == JS_ABSENT)
        a--;
    while (b + 1 < in.count && in.states[b] == JS_ABSENT)
        b++;
    if (in.states[a] != JS_ABSENT && in.states[b] != JS_ABSENT) {
        *low = a;
        *high = b;
    }
}

static uint64_t interpolate(struct own_samples in, size_t low, size_t high, int64_t time)
{
    uint64_t rise = in.values[high] - in.values[low];
    if (!rise)
        return in.values[low];
    uint64_t whole = (uint64_t)(in.times[high] - in.times[low]),
             part = (uint64_t)(time - in.times[low]);
    return in.values[low] + (uint64_t)(((uint128)rise * part + whole / 2) / whole);
}

static void align_counter(struct own_samples in, const struct alignment *alignment,
                          uint64_t *values, uint8_t *states)
{
    size_t previous = SIZE_MAX;
    for (size_t row = 0; row < alignment->n_times; row++) {
        const struct row_source *source = &alignment->rows[row];
        if (source->no_counters || in.states[source->nearest] == JS_ABSENT)
            continue;
        size_t low, high;
        find_neighbours(in, source, &low, &high);
        values[row] = interpolate(in, low, high, alignment->times[row]);
        states[row] = JS_PRESENT;
        for (size_t i = high; previous < i; i--)
            if (in.states[i] == JS_PRESENT_AFTER_UNKNOWN)
                states[row] = JS_PRESENT_AFTER_UNKNOWN;
        previous = low;
    }
}

/* As interpolate rounds, but with no division: the estimate is at most 2 too low. */
static uint64_t share_of(uint64_t rise, const struct row_source *source)
{
    uint64_t share = (uint64_t)((uint128)rise * source->fraction >> 64), whole = source->whole;
    uint64_t rest = rise * source->part + whole / 2 - share * whole;
    return share + (rest >= whole) + (rest >= 2 * whole);
}

static void align_whole_counter(struct own_samples in, const struct alignment *alignment,
                                uint64_t *values, uint8_t *states)
{
    const struct row_source *source = alignment->rows;
    for (size_t row = 0, n_times = alignment->n_times; row < n_times; row++, source++) {
        if (source->no_counters)
            continue;
        const uint64_t *before = in.values + source->before;
        values[row] = source->between ? before[0] + share_of(before[1] - before[0], source)
                                      : in.values[source->nearest];
        states[row] = JS_PRESENT;
    }
}

static void align_gauge(struct own_samples in, const struct alignment *alignment, uint64_t *values,
                        uint8_t *states)
{
    for (size_t row = 0; row < alignment->n_times; row++) {
        const struct row_source *source = &alignment->rows[row];
        if (source->no_gauges)
            continue;
        values[row] = in.values[source->nearest];
        states[row] = in.states[source->nearest];
    }
}

static int move_rows(struct js_table *table, const struct alignment *alignment,
                     struct js_error *error)
{
    uint64_t *values;
    uint8_t *states;
    int result = table_allocate(table, alignment->n_times, &values, &states, error);
    if (result < 0)
        return result;
    size_t n_keys = table->info.n_keys, count = table->info.n_times;
    for (size_t i = 0; i < table->info.n_devices * n_keys; i++) {
        struct own_samples in = {table->info.times, count, table->values + i * count,
                                 table->states + i * count};
        size_t offset = i * alignment->n_times;
        if (table->columns.items[i % n_keys].key.kind == JS_GAUGE)
            align_gauge(in, alignment, values + offset, states + offset);
        else if (is_whole(in.states, count))
            align_whole_counter(in, alignment, values + offset, states + offset);
        else
            align_counter(in, alignment, values + offset, states + offset);
    }
    free(table->values);
    free(table->states);
    table->values = values;
    table->states = states;
    return 0;
}

struct margins align_margins(struct margins margins, const int64_t *own, size_t count,
                             const struct alignment *alignment)
{
    int64_t first = own[margins.before], last = own[count - 1 - margins.after];
    size_t n_times = alignment->n_times;
    bool has_before = margins.before, has_after = margins.after;
    margins.before = margins.after = 0;
    while (has_before && margins.before + 1 < n_times &&
           alignment->times[margins.before + 1] <= first)
        margins.before++;
    while (has_after && alignment->times[n_times - 1 - margins.after] > last)
        margins.after++;
    return margins;
}

int align_table(struct js_table *table, const struct alignment *alignment, struct js_error *error)
{
    int result = alignment->rows ? move_rows(table, alignment, error) : 0;
    if (result < 0)
        return result;
    table->margins =
        align_margins(table->margins, table->info.times, table->info.n_times, alignment);
    table->info.times = alignment->times;
    table->info.n_times = alignment->n_times;
    for (size_t i = 0; i < table->info.n_devices * table->info.n_keys; i++) {
        table->series[i].values = table->values + i * alignment->n_times;
        table->series[i].states = table->states + i * alignment->n_times;
    }
    return 0;
}
