#include "render/plot/columns.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"

struct period {
    int64_t from, to;
};

enum {
    MOST_INTERVALS_AT_ONCE = 6000,
    MOST_EVEN_COLUMNS = 3000
};

bool is_read_in_parts(const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    return info->subject == JS_SUBJECT_HOST && info->interval &&
           (info->end - info->start) / info->interval > MOST_INTERVALS_AT_ONCE;
}

int columns_make_even(const struct js_run *run, int64_t from, int64_t to, struct columns *columns,
                      struct js_error *error)
{
    const struct js_run_info *info = js_run_get_info(run);
    from = from < info->start ? info->start : from < info->end ? from : info->end - 1;
    to = to > info->end ? info->end : to > from ? to : from + 1;
    int64_t step = info->interval * ((to - from) / info->interval / MOST_EVEN_COLUMNS + 1);
    int64_t *edges = calloc(MOST_EVEN_COLUMNS + 3, sizeof *edges);
    if (!edges)
        return error_no_memory(error);
    size_t count = 0;
    for (edges[0] = from - (from - info->start) % step; edges[count] < to; count++)
        edges[count + 1] = info->end - edges[count] > step ? edges[count] + step : info->end;
    *columns = (struct columns){count, edges};
    return 0;
}

/* The edges before any are dropped: a level holds from halfway to halfway. */
static int64_t fine_edge(const int64_t *times, size_t n_times, bool for_levels, size_t index)
{
    if (!for_levels || !index)
        return times[index];
    return index == n_times ? times[index - 1]
                            : times[index - 1] + (times[index] - times[index - 1]) / 2;
}

static int thin(const struct js_run_info *info, const int64_t *times, size_t n_times, size_t most,
                bool for_levels, struct columns *columns, struct js_error *error)
{
    size_t last = n_times - !for_levels;
    int64_t *edges = calloc(last + 1, sizeof *edges);
    if (!edges)
        return error_no_memory(error);

    /* A mark may fall just after a sample, and a rate over so short a time is mostly rounding. */
    int64_t length = times[n_times - 1] - times[0], narrowest = length / (int64_t)most + 1;
    if (!for_levels && length > 4 * info->interval && narrowest < info->interval / 4)
        narrowest = info->interval / 4;
    size_t count = 0;
    edges[0] = times[0];
    for (size_t i = 1; i < last; i++) {
        int64_t edge = fine_edge(times, n_times, for_levels, i);
        int64_t next = fine_edge(times, n_times, for_levels, i + 1);
        bool starts_gap = next - edge > 2 * narrowest && next - edge > 2 * info->interval;
        if ((edge - edges[count] >= narrowest && times[n_times - 1] - edge >= narrowest / 2) ||
            (starts_gap && edge > edges[count]))
            edges[++count] = edge;
    }
    edges[++count] = times[n_times - 1];
    *columns = (struct columns){count, edges};
    return 0;
}

static int make(struct js_run *run, size_t most, bool for_levels, struct period period,
                struct columns *columns, struct js_error *error)
{
    const struct js_run_info *info = js_run_get_info(run);
    if (is_read_in_parts(run)) {
        struct columns even = {0};
        int result = columns_make_even(run, period.from, period.to, &even, error);
        if (!result)
            result = thin(info, even.edges, even.count + 1, most, false, columns, error);
        free(even.edges);
        return result;
    }
    const int64_t *times = NULL;
    size_t n_times = 0;
    int result = info->n_hosts ? js_run_times(run, JS_ALIGN_LINEAR, &times, &n_times, error) : 0;
    if (result < 0)
        return result;
    if (n_times < 2)
        return error_set(error, ENODATA, "job %s has %s, so there is nothing to draw", info->job,
                         n_times ? "only one sample" : "no samples");
    while (n_times > 2 && times[n_times - 2] >= period.to)
        n_times--;
    for (; n_times > 2 && times[1] <= period.from; n_times--)
        times++;
    return thin(info, times, n_times, most, for_levels, columns, error);
}

int columns_make(struct js_run *run, size_t most, bool for_levels, struct columns *columns,
                 struct js_error *error)
{
    return make(run, most, for_levels, (struct period){INT64_MIN, INT64_MAX}, columns, error);
}

int columns_make_between(struct js_run *run, size_t most, int64_t from, int64_t to,
                         struct columns *columns, struct js_error *error)
{
    return make(run, most, false, (struct period){from, to}, columns, error);
}

bool line_has_gap(const struct line *line, size_t index)
{
    int64_t spacing = line->times[index + 1] - line->times[index];
    return line->interval && spacing - line->interval > line->interval / 2;
}

struct line line_of_host(const struct js_host *host)
{
    struct line line = {.interval = js_host_get_info(host)->interval};
    line.times = js_host_times(host, &line.n_times);
    return line;
}

/* How far a level holds into the interval after times[index], from either end. */
static int64_t reach(const struct line *line, size_t index)
{
    return (line_has_gap(line, index) ? line->interval
                                      : line->times[index + 1] - line->times[index]) /
           2;
}

/* The time that a value speaks for. */
static struct period period_of(const struct line *line, size_t index)
{
    int64_t time = line->times[index];
    if (!line->is_level)
        return (struct period){time, line_has_gap(line, index) ? time : line->times[index + 1]};
    return (struct period){index ? time - reach(line, index - 1) : time,
                           index + 1 < line->n_times ? time + reach(line, index) : time};
}

void columns_fill(const struct columns *columns, const struct line *line, double *cells)
{
    size_t n_values = line->n_times < 2 ? 0 : line->n_times - !line->is_level, first = 0;
    double whole = n_values ? (double)(line->times[line->n_times - 1] - line->times[0]) : 0;
    for (size_t column = 0; column < columns->count; column++) {
        int64_t left = columns->edges[column], right = columns->edges[column + 1];
        double sum = 0, known = 0;
        while (first < n_values && period_of(line, first).to <= left)
            first++;
        for (size_t i = first; i < n_values; i++) {
            struct period period = period_of(line, i);
            if (period.from >= right)
                break;
            int64_t overlap =
                (period.to < right ? period.to : right) - (period.from > left ? period.from : left);
            if (overlap > 0 && isfinite(line->values[i])) {
                sum += line->values[i] * (double)overlap;
                known += (double)overlap;
            }
        }
        /* A sample that is a little late must not fill the column of a gap. */
        bool enough = known > 0 && (4 * known >= (double)(right - left) || 2 * known >= whole);
        cells[column] = enough ? sum / known : NAN;
    }
}

double columns_mean(const struct columns *columns, const double *cells)
{
    double sum = 0, known = 0;
    for (size_t i = 0; i < columns->count; i++) {
        double width = (double)(columns->edges[i + 1] - columns->edges[i]);
        if (!isnan(cells[i])) {
            sum += cells[i] * width;
            known += width;
        }
    }
    return known > 0 ? sum / known : NAN;
}

double columns_share(const struct columns *columns, size_t edge)
{
    return (double)(columns->edges[edge] - columns->edges[0]) /
           (double)(columns->edges[columns->count] - columns->edges[0]);
}

size_t columns_at(const struct columns *columns, double share)
{
    size_t low = 0, high = columns->count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (columns_share(columns, middle) <= share)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}
