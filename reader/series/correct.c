#include "reader/series/correct.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    STARTED_ANEW = RAW_RESTARTED | RAW_PROGRAMMED | RAW_REPROGRAMMED
};

/* A value that is present. */
struct counter_reading {
    uint64_t value, count;
    int64_t time;
    uint32_t row;
    uint8_t events, verdict;
};

struct counter {
    struct corrector *corrector;
    const struct counter_rules *rules;
    uint64_t all_ones;
    struct counter_reading *readings;
    size_t count;
    struct js_series *series;
};

const char *js_correction_name(enum js_correction correction)
{
    static const char *const names[] = {
        [JS_WRAP] = "wrap",
        [JS_RESET] = "reset",
        [JS_DIP] = "dip",
        [JS_DROPOUT] = "dropout",
        [JS_SATURATED] = "saturated",
        [JS_REPROGRAMMED] = "reprogrammed",
        [JS_UNSEEN_WRAP] = "unseen_wrap",
        [JS_TOO_FAST] = "too_fast",
        [JS_OVERFLOW] = "overflow",
        [JS_MULTIPLEXED] = "multiplexed",
        [JS_UNSCHEDULED] = "unscheduled",
    };
    return (size_t)correction < COUNT_OF(names) ? names[correction] : NULL;
}

int corrector_start(struct corrector *corrector)
{
    corrector->may_have_gaps = !corrector->interval;
    for (size_t row = 1; row < corrector->n_times; row++)
        corrector->may_have_gaps |=
            spacing_is_gap(corrector->times[row] - corrector->times[row - 1], corrector->interval);
    corrector->kernels = best_kernels();
    corrector->limits_rate = -1;
    corrector->limits = reallocarray(NULL, corrector->n_times + 1, sizeof *corrector->limits);
    corrector->readings = reallocarray(NULL, corrector->n_times + 1, sizeof *corrector->readings);
    if (corrector->limits && corrector->readings)
        return 0;
    corrector_finish(corrector);
    return -ENOMEM;
}

void corrector_finish(struct corrector *corrector)
{
    free(corrector->readings);
    free(corrector->limits);
    corrector->readings = NULL;
    corrector->limits = NULL;
}

static void note_sure(const struct counter *counter, enum js_correction kind, size_t row)
{
    const struct corrector *corrector = counter->corrector;
    if (row_counts(corrector->margins, corrector->n_times, row))
        note_correction(corrector->corrections, counter->series, kind);
}

static void note(const struct counter *counter, enum js_correction kind, size_t row)
{
    note_sure(counter, kind, row);
    if (row > counter->corrector->last_doubt)
        counter->corrector->last_doubt = row;
}

static void collect_readings(struct counter *counter, const uint64_t *values, const uint8_t *states)
{
    unsigned events = 0;
    for (size_t row = 0; row < counter->corrector->n_times; row++) {
        events |= row ? states[row] & STARTED_ANEW : 0;
        /* No counter gets to 2^64 - 1; a failed read does. */
        if (states[row] & RAW_BAD_READ || (states[row] & JS_PRESENT && values[row] == UINT64_MAX)) {
            note(counter, JS_DROPOUT, row);
        } else if (states[row] & JS_PRESENT) {
            counter->readings[counter->count++] =
                (struct counter_reading){.value = values[row],
                                         .time = counter->corrector->times[row],
                                         .row = (uint32_t)row,
                                         .events = (uint8_t)events};
            events = 0;
        }
    }
    if (counter->count && counter->readings[0].events & RAW_REPROGRAMMED &&
        !(counter->corrector->margins.has_earlier && counter->corrector->carried.time))
        note(counter, JS_REPROGRAMMED, counter->readings[0].row);
    else if (counter->count && events & RAW_REPROGRAMMED)
        note(counter, JS_REPROGRAMMED, counter->readings[counter->count - 1].row + 1);
}

/* There is room for it, since a row before the first reading has none. */
static void put_carried_first(struct counter *counter)
{
    struct corrector *corrector = counter->corrector;
    struct counter_reading *readings = counter->readings;
    struct last_reading carried = corrector->carried;
    corrector->used_carried = corrector->margins.has_earlier && carried.time &&
                              (!counter->count || readings[0].row > corrector->margins.before);
    if (!corrector->used_carried)
        return;
    memmove(readings + 1, readings, counter->count++ * sizeof *readings);
    readings[0] = (struct counter_reading){.value = carried.value, .time = carried.time};
    if (counter->count > 1)
        readings[1].events |= carried.events;
}

static void find_last_reading(const struct counter *counter, const uint8_t *states)
{
    struct corrector *corrector = counter->corrector;
    size_t last = corrector->n_times - 1 - corrector->margins.after, count = counter->count;
    while (count && counter->readings[count - 1].row > last)
        count--;
    const struct counter_reading *reading = count ? &counter->readings[count - 1] : NULL;
    uint8_t events = count == 1 && corrector->used_carried ? corrector->carried.events : 0;
    for (size_t row = reading ? reading->row + 1 : SIZE_MAX; row <= last; row++)
        events |= states[row] & STARTED_ANEW;
    corrector->carried = reading && reading->row < last
                             ? (struct last_reading){reading->value, reading->time, events}
                             : (struct last_reading){0};
}

static size_t count_leading_dropouts(const struct counter *counter)
{
    const struct counter_reading *readings = counter->readings;
    size_t next = 0;
    while (next < counter->count && next < LONGEST_DROPOUT && !readings[next].value &&
           !(next && readings[next].events))
        next++;
    if (!next || next == counter->count || readings[next].events ||
        (readings[next].value == counter->all_ones && !counter->rules->saturates))
        return 0;
    return rise_is_possible(counter->rules, readings[next].value,
                            readings[next].time - readings[next - 1].time)
               ? 0
               : next;
}

/* How many readings from `first` are a bad read between two good ones. */
static size_t count_dropouts(const struct counter *counter, size_t first, uint64_t earlier)
{
    for (size_t i = first; i < counter->count && i <= first + LONGEST_DROPOUT; i++) {
        const struct counter_reading *reading = &counter->readings[i];
        if (reading->events)
            return 0;
        if (!may_be_dropout(counter->rules, earlier, reading->value))
            return reading->value >= earlier ? i - first : 0;
    }
    return 0;
}

static void remove_dropouts(struct counter *counter)
{
    size_t kept = 0,
           dropping = counter->corrector->margins.has_earlier ? 0 : count_leading_dropouts(counter);
    for (size_t i = 0; i < counter->count; i++) {
        if (!dropping && kept)
            dropping = count_dropouts(counter, i, counter->readings[kept - 1].value);
        if (dropping) {
            dropping--;
            note(counter, JS_DROPOUT, counter->readings[i].row);
        } else {
            counter->readings[kept++] = counter->readings[i];
        }
    }
    counter->count = kept;
}

static void decide(struct counter_reading *reading, struct counter_step step)
{
    reading->verdict = (uint8_t)step.verdict;
    reading->count = step.count;
}

static void judge(const struct counter *counter, struct counter_reading *now)
{
    decide(now, judge_step(counter->rules, now[-1].value, now->value, now->time - now[-1].time,
                           now->events));
}

/* Counts a nanosecond in the interval that ends at reading i; -1 if that is not known. */
static double sure_rate(const struct counter *counter, size_t i)
{
    if (i < 1 || i >= counter->count || counter->readings[i].verdict > STEP_WRAP)
        return -1;
    const struct counter_reading *now = &counter->readings[i];
    return (double)now->count / (double)(now->time - now[-1].time);
}

static void confirm_wrap(const struct counter *counter, size_t i)
{
    struct counter_reading *now = &counter->readings[i];
    if (now->verdict != STEP_MAYBE_WRAP)
        return;
    double rate = (double)now->count / (double)(now->time - now[-1].time);
    if (rates_agree(rate, sure_rate(counter, i - 1)) ||
        rates_agree(rate, sure_rate(counter, i + 1)))
        now->verdict = STEP_WRAP;
}

/* A confirmed wrap can vouch for the next one, in either direction. */
static void judge_all(const struct counter *counter)
{
    for (size_t i = 1; i < counter->count; i++)
        judge(counter, &counter->readings[i]);
    for (size_t i = 1; i < counter->count; i++)
        confirm_wrap(counter, i);
    for (size_t i = counter->count; i-- > 1;) {
        confirm_wrap(counter, i);
        if (counter->readings[i].verdict == STEP_MAYBE_WRAP)
            decide(&counter->readings[i],
                   judge_fall(counter->readings[i - 1].value, counter->readings[i].value));
    }
}

static bool could_hide_wrap(const struct counter *counter, size_t i)
{
    int64_t elapsed = counter->readings[i].time - counter->readings[i - 1].time;
    int64_t interval = counter->corrector->interval;
    if (!may_miss_wraps(counter->rules, elapsed, interval))
        return false;
    double before = sure_rate(counter, i - 1), after = sure_rate(counter, i + 1);
    return could_go_round(counter->rules, elapsed, interval, before > after ? before : after);
}

static void report(const struct counter *counter, size_t i)
{
    static const enum js_correction kinds[] = {[STEP_WRAP] = JS_WRAP,
                                               [STEP_RESET] = JS_RESET,
                                               [STEP_DIP] = JS_DIP,
                                               [STEP_SATURATED] = JS_SATURATED,
                                               [STEP_REPROGRAMMED] = JS_REPROGRAMMED};
    const struct counter_reading *now = &counter->readings[i];
    if (now->verdict != STEP_RISE)
        note(counter, kinds[now->verdict], now->row);
    if (!rise_is_possible(counter->rules, now->count, now->time - now[-1].time))
        note(counter, JS_TOO_FAST, now->row);
    if (now->verdict < STEP_SATURATED && could_hide_wrap(counter, i))
        note(counter, JS_UNSEEN_WRAP, now->row);
}

static void accumulate(const struct counter *counter, uint64_t *values, uint8_t *states)
{
    for (size_t row = 0; row < counter->corrector->n_times; row++) {
        values[row] = 0;
        states[row] = JS_ABSENT;
    }
    uint64_t total = 0;
    for (size_t i = 0; i < counter->count; i++) {
        const struct counter_reading *now = &counter->readings[i];
        if (i)
            report(counter, i);
        if (__builtin_add_overflow(total, now->count, &total)) {
            note(counter, JS_OVERFLOW, now->row);
            return;
        }
        values[now->row] = total;
        states[now->row] = now->verdict >= STEP_SATURATED ? JS_PRESENT_AFTER_UNKNOWN : JS_PRESENT;
    }
}

static struct counter start_counter(struct corrector *corrector, const struct counter_rules *rules,
                                    struct js_series *series)
{
    *series = (struct js_series){.coverage = 1, .bound = rules->zeroed ? JS_LOWER_BOUND : JS_EXACT};
    return (struct counter){.corrector = corrector,
                            .rules = rules,
                            .all_ones = counter_all_ones(rules),
                            .readings = corrector->readings,
                            .series = series};
}

void correct_counter_in_full(struct corrector *corrector, const struct counter_rules *rules,
                             uint64_t *values, uint8_t *states, struct js_series *series)
{
    struct counter counter = start_counter(corrector, rules, series);
    collect_readings(&counter, values, states);
    put_carried_first(&counter);
    remove_dropouts(&counter);
    find_last_reading(&counter, states);
    judge_all(&counter);
    accumulate(&counter, values, states);
    measure_counter(corrector->times, corrector->n_times, corrector->margins, values, states,
                    series);
    if (series->corrections & (1U << JS_RESET | 1U << JS_UNSEEN_WRAP))
        series->bound |= JS_LOWER_BOUND;
}

/* The short cut. Nearly every series is whole, and rises at a possible rate but for a few breaks:
 * wraps and resets that can be judged without their neighbours. Between two breaks, the count is
 * the value plus a constant. */

static void set_limits(struct corrector *corrector, double max_rate)
{
    if (corrector->limits_rate == max_rate)
        return;
    corrector->limits_rate = max_rate;
    if (!max_rate) {
        corrector->kernels->fill(corrector->limits, corrector->n_times, INT64_MAX);
        return;
    }
    for (size_t row = 1; row < corrector->n_times; row++) {
        double most =
            most_possible_rise(max_rate, corrector->times[row] - corrector->times[row - 1]);
        corrector->limits[row] = (uint64_t)(int64_t)(most < 0x1p62 ? most : 0x1p62);
    }
}

static bool may_hide_wraps(const struct counter *counter)
{
    return counter->rules->width < 64 && counter->corrector->may_have_gaps;
}

/* If the row is a break it stays in the readings, from 1 on; but only its row, count and verdict
 * last. False if it takes more to judge it. */
static bool judge_alone(struct counter *counter, const uint64_t *values, uint8_t state, size_t row)
{
    const int64_t *times = counter->corrector->times;
    struct counter_reading *now = &counter->readings[counter->count + 1];
    uint64_t a = values[row - 1], b = values[row];
    uint8_t events = state & (RAW_RESTARTED | RAW_PROGRAMMED);
    if (state != (JS_PRESENT | events) || (!events && may_be_dropout(counter->rules, a, b)) ||
        a >= counter->all_ones)
        return false;
    now[-1].value = a;
    now[-1].time = times[row - 1];
    *now = (struct counter_reading){
        .value = b, .time = times[row], .row = (uint32_t)row, .events = events};
    judge(counter, now);
    counter->count += now->verdict != STEP_RISE;
    return now->verdict <= STEP_RESET &&
           rise_is_possible(counter->rules, now->count, now->time - now[-1].time);
}

/* That a counter may have been programmed only matters where it falls. */
static bool find_breaks(struct counter *counter, const uint64_t *values, const uint8_t *states)
{
    const struct corrector *corrector = counter->corrector;
    const struct kernels *kernels = corrector->kernels;
    size_t n_times = corrector->n_times, odd_step = 0, odd_state = 0;
    if ((states[0] & ~STARTED_ANEW) != JS_PRESENT || values[n_times - 1] >= counter->all_ones ||
        may_hide_wraps(counter))
        return false;
    for (size_t row = 0;;) {
        if (odd_step == row)
            odd_step = kernels->find_odd_step(values, corrector->limits, row + 1, n_times);
        if (odd_state == row)
            odd_state =
                kernels->find_other_state(states, JS_PRESENT, RAW_PROGRAMMED, row + 1, n_times);
        row = odd_step < odd_state ? odd_step : odd_state;
        if (row == n_times)
            return true;
        if (!judge_alone(counter, values, states[row], row))
            return false;
    }
}

static bool total_fits(const struct counter *counter, const uint64_t *values)
{
    uint64_t total = 0, from = values[0];
    for (size_t i = 1; i <= counter->count; i++) {
        const struct counter_reading *at = &counter->readings[i];
        if (__builtin_add_overflow(total, values[at->row - 1] - from, &total) ||
            __builtin_add_overflow(total, at->count, &total))
            return false;
        from = values[at->row];
    }
    return !__builtin_add_overflow(total, values[counter->corrector->n_times - 1] - from, &total);
}

static void count_between_breaks(const struct counter *counter, uint64_t *values)
{
    const struct corrector *corrector = counter->corrector;
    uint64_t start = 0;
    size_t first = 0;
    for (size_t i = 1; i <= counter->count; i++) {
        const struct counter_reading *at = &counter->readings[i];
        corrector->kernels->add(values + first, at->row - first, start - values[first]);
        first = at->row;
        start = values[first - 1] + at->count;
        note_sure(counter, at->verdict == STEP_WRAP ? JS_WRAP : JS_RESET, at->row);
    }
    if (counter->series->corrections & 1U << JS_RESET)
        counter->series->bound |= JS_LOWER_BOUND;
    if (start != values[first])
        corrector->kernels->add(values + first, corrector->n_times - first, start - values[first]);
}

void correct_counter(struct corrector *corrector, const struct counter_rules *rules,
                     uint64_t *values, uint8_t *states, struct js_series *series)
{
    struct counter counter = start_counter(corrector, rules, series);
    set_limits(corrector, rules->max_rate);
    if (!find_breaks(&counter, values, states) || !total_fits(&counter, values)) {
        correct_counter_in_full(corrector, rules, values, states, series);
        return;
    }
    corrector->carried.time = 0;
    count_between_breaks(&counter, values);
    memset(states, JS_PRESENT, corrector->n_times);
    measure_whole(corrector->times, corrector->n_times, corrector->margins, values, series);
}

void spell_out_flat(uint64_t *values, uint8_t *states, size_t count)
{
    best_kernels()->fill(values, count, *values);
    if (best_kernels()->find_other_state(states, 0, 0, 0, count) == count)
        memset(states, JS_PRESENT, count);
    else
        for (size_t row = 0; row < count; row++)
            states[row] |= JS_PRESENT;
}

void correct_flat_counter(struct corrector *corrector, const struct counter_rules *rules,
                          uint64_t *values, uint8_t *states, struct js_series *series)
{
    struct counter counter = start_counter(corrector, rules, series);
    size_t n_times = corrector->n_times;
    if (*values >= counter.all_ones || may_hide_wraps(&counter) ||
        corrector->kernels->find_other_state(states, 0, RAW_PROGRAMMED, 0, n_times) < n_times) {
        spell_out_flat(values, states, n_times);
        correct_counter(corrector, rules, values, states, series);
        return;
    }
    corrector->carried.time = 0;
    *values = 0;
    memset(states, JS_PRESENT, n_times);
    measure_whole(corrector->times, n_times, corrector->margins, values, series);
}
