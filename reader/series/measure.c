/* The total of a corrected counter, and the time that it is known for. */
#include "reader/series/correct.h"

void measure_whole(const int64_t *times, size_t n_times, struct margins margins,
                   const uint64_t *values, struct js_series *series)
{
    size_t first = margins.before, last = n_times - 1 - margins.after;
    series->has_values = true;
    series->total = values[last] - values[first];
    series->seconds = (double)(times[last] - times[first]) / 1e9;
}

void measure_counter(const int64_t *times, size_t n_times, struct margins margins,
                     const uint64_t *values, const uint8_t *states, struct js_series *series)
{
    if (n_times && is_whole(states, n_times)) {
        measure_whole(times, n_times, margins, values, series);
        return;
    }
    int64_t known = 0, previous = -1;
    uint64_t start = 0;
    series->has_values = false;
    series->total = 0;
    for (size_t row = 0; row + margins.after < n_times; row++) {
        if (states[row] == JS_ABSENT)
            continue;
        if (row <= margins.before)
            start = values[row];
        else if (states[row] == JS_PRESENT_AFTER_UNKNOWN || previous < 0)
            series->bound |= JS_LOWER_BOUND;
        else
            known += times[row] - previous;
        previous = times[row];
        series->has_values = row >= margins.before;
        series->total = values[row] - start;
    }
    series->seconds = (double)known / 1e9;
    if (series->has_values && !margins.has_later && states[n_times - 1] == JS_ABSENT)
        series->bound |= JS_LOWER_BOUND;
}
