#include "render/plot/plot.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"

bool plot_start(struct plot *plot, size_t most_rows)
{
    size_t n_columns = plot->columns.count;
    plot->lines_per_row = 1;
    plot->most_rows = most_rows < PLOT_MOST_NAMED ? PLOT_MOST_NAMED : most_rows;
    plot->lowest.mean = plot->highest.mean = NAN;
    plot->rows = arena_alloc(&plot->memory, plot->most_rows, sizeof *plot->rows);
    double *cells = arena_alloc(&plot->memory, plot->most_rows, 2 * n_columns * sizeof *cells);
    if (!plot->rows || !cells)
        return false;
    for (size_t i = 0; i < plot->most_rows; i++, cells += 2 * n_columns)
        plot->rows[i] = (struct plot_row){.mean = cells, .count = cells + n_columns};
    return band_start(&plot->band, n_columns, &plot->memory);
}

void plot_free(struct plot *plot)
{
    free(plot->columns.edges);
    free(plot->notes.items);
    free(plot->jobs.items);
    arena_free(&plot->memory);
}

static void open_row(struct plot_row *row, const char *name, size_t n_columns)
{
    snprintf(row->first, sizeof row->first, "%s", name);
    row->n_lines = 0;
    for (size_t i = 0; i < n_columns; i++) {
        row->mean[i] = NAN;
        row->count[i] = 0;
    }
}

static void mix_cell(struct plot_row *row, size_t column, double mean, double count)
{
    if (isnan(mean))
        return;
    double before = row->count[column];
    row->count[column] += count;
    row->mean[column] =
        before > 0 ? (row->mean[column] * before + mean * count) / (before + count) : mean;
}

static void merge_pairs(struct plot *plot)
{
    for (size_t i = 0; i < plot->n_rows; i++) {
        struct plot_row *into = &plot->rows[i / 2], from = plot->rows[i];
        if (i % 2 == 0) {
            plot->rows[i] = *into;
            *into = from;
            continue;
        }
        for (size_t column = 0; column < plot->columns.count; column++)
            mix_cell(into, column, from.mean[column], from.count[column]);
        memcpy(into->last, from.last, sizeof into->last);
        into->n_lines += from.n_lines;
    }
    plot->n_rows = (plot->n_rows + 1) / 2;
    plot->lines_per_row *= 2;
}

static void set_extreme(struct plot_extreme *extreme, const char *name, double mean)
{
    snprintf(extreme->name, sizeof extreme->name, "%s", name);
    extreme->mean = mean;
}

void plot_add(struct plot *plot, const char *name, const double *cells)
{
    if (plot->n_lines == plot->most_rows * plot->lines_per_row)
        merge_pairs(plot);
    if (plot->n_lines++ % plot->lines_per_row == 0)
        open_row(&plot->rows[plot->n_rows++], name, plot->columns.count);
    struct plot_row *row = &plot->rows[plot->n_rows - 1];
    snprintf(row->last, sizeof row->last, "%s", name);
    row->n_lines++;
    for (size_t column = 0; column < plot->columns.count; column++)
        mix_cell(row, column, cells[column], 1);
    band_add(&plot->band, cells);

    double mean = columns_mean(&plot->columns, cells);
    if (isnan(plot->lowest.mean) || mean < plot->lowest.mean)
        set_extreme(&plot->lowest, name, mean);
    if (isnan(plot->highest.mean) || mean > plot->highest.mean)
        set_extreme(&plot->highest, name, mean);
}

bool plot_note(struct plot *plot, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *note = arena_strdup(&plot->memory, text);
    return note && ARRAY_PUSH(plot->notes, note);
}

bool plot_finish(struct plot *plot)
{
    bool ok = true;
    if (plot->n_lines > PLOT_MOST_NAMED && plot->lowest.mean < plot->highest.mean)
        ok &= plot_note(plot, "Lowest mean: %s, %s. Highest: %s, %s.", plot->lowest.name,
                        plot_spell(plot, plot->lowest.mean).text, plot->highest.name,
                        plot_spell(plot, plot->highest.mean).text);
    if (plot->as_heat_map && plot->lines_per_row > 1)
        ok &= plot_note(plot, "Each row is the mean of %zu %ss, and is named after the first.",
                        plot->lines_per_row, plot->noun);
    double fewest = (double)plot->n_lines;
    for (size_t i = 0; i < plot->columns.count; i++)
        fewest = fmin(fewest, plot->band.count[i]);
    if (plot->n_lines == 1 && fewest < 1)
        ok &= plot_note(plot, "Where nothing is drawn, nothing is known.");
    else if (fewest < (double)plot->n_lines)
        ok &= plot_note(plot, "At times, %zu of %zu %ss have no value.",
                        plot->n_lines - (size_t)fewest, plot->n_lines, plot->noun);
    return ok;
}

/* The smallest of 1, 2 and 5 times a power of ten that is not under `least`. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least))), scaled = least / power;
    return power * (scaled <= 1.0001 ? 1 : scaled <= 2.0001 ? 2 : scaled <= 5.0001 ? 5 : 10);
}

struct axis plot_value_axis(const struct plot *plot, size_t most_steps)
{
    bool is_ratio = text_equal(plot->unit, "ratio");
    double low = 0, high = is_ratio ? 1 : 0;
    for (size_t i = 0; i < plot->columns.count; i++) {
        low = fmin(low, plot->band.low[i]);
        high = fmax(high, plot->band.high[i]);
    }
    if (high == low || (is_ratio && high < 1.02)) /* ticks are counted, so 100% may be 101% */
        high = 1;
    double least = (high - low) / (double)most_steps;
    double step = text_equal(plot->unit, "B") ? exp2(ceil(log2(least))) : round_step(least);
    return (struct axis){floor(low / step) * step, ceil(high / step - 1e-6) * step, step, NULL};
}

struct axis plot_time_axis(const struct plot *plot, size_t most_steps)
{
    const struct columns *columns = &plot->columns;
    double seconds = (double)(columns->edges[columns->count] - columns->edges[0]) / 1e9;
    struct axis axis = plot->is_of_host && seconds >= 4 * 86400
                           ? (struct axis){.last = seconds / 86400, .title = "days"}
                       : seconds >= 1800 ? (struct axis){.last = seconds / 3600, .title = "hours"}
                       : seconds >= 180  ? (struct axis){.last = seconds / 60, .title = "minutes"}
                                         : (struct axis){.last = seconds, .title = "seconds"};
    axis.step = round_step(axis.last / (double)most_steps);
    return axis;
}

size_t axis_ticks(const struct axis *axis)
{
    return (size_t)((axis->last - axis->first) / axis->step + 1e-6) + 1;
}

double axis_tick(const struct axis *axis, size_t index)
{
    return axis->first + (double)index * axis->step;
}

double axis_share(const struct axis *axis, double value)
{
    return fmin(1, fmax(0, (value - axis->first) / (axis->last - axis->first)));
}

bool unit_takes_prefix(const char *unit)
{
    static const char *const units[] = {"", "ratio", "B", "B/s", "FLOP/s", "Hz", "W", "J"};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_equal(unit, units[i]))
            return true;
    return false;
}

struct spelt plot_spell(const struct plot *plot, double value)
{
    if (!text_equal(plot->unit, "ratio"))
        return spell_quantity(value, unit_takes_prefix(plot->unit) ? plot->unit : "");
    struct spelt spelt;
    snprintf(spelt.text, sizeof spelt.text, "%g%%", round(1000 * value) / 10);
    return spelt;
}
