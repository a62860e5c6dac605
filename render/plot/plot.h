/* A picture of one quantity over time. Its size does not grow with the number of lines: when its
 * rows run out, neighbours are merged. */
#ifndef RENDER_PLOT_PLOT_H
#define RENDER_PLOT_PLOT_H

#include <stdio.h>

#include "base/array.h"
#include "render/format/spell.h"
#include "render/plot/band.h"
#include "render/plot/columns.h"

enum {
    PLOT_MOST_NAMED = 8, /* more lines than this are drawn as a band */
    PLOT_NAME_SIZE = 128,
    PLOT_MOST_LANES = 8
};

/* The mean of one line or more. */
struct plot_row {
    char first[PLOT_NAME_SIZE], last[PLOT_NAME_SIZE];
    size_t n_lines;
    double *mean, *count;
};

struct plot_extreme {
    char name[PLOT_NAME_SIZE];
    double mean;
};

/* A job of a host:NAME. Those of a lane do not overlap. */
struct plot_job {
    const char *name; /* borrowed from the run */
    size_t lane;
    double from, to; /* shares of the plot's time */
};

struct plot {
    const char *title, *unit;
    const char *noun; /* what a line stands for: "host" */
    bool as_heat_map;
    struct columns columns;
    ARRAY(const char *) notes;
    bool is_of_host;
    ARRAY(struct plot_job) jobs; /* by start */
    size_t n_lanes;

    size_t n_lines, lines_per_row, n_rows, most_rows;
    struct plot_row *rows;
    struct band band;
    struct plot_extreme lowest, highest;
    struct arena memory;
};

/* Ticks at first, first + step, ... up to last. */
struct axis {
    double first, last, step;
    const char *title;
};

/* For a plot that has its columns. False if memory ran out. */
bool plot_start(struct plot *plot, size_t most_rows);
void plot_add(struct plot *plot, const char *name, const double *cells);
void plot_free(struct plot *plot);

/* Keeps a remark to print under the picture. False if memory ran out. */
bool plot_note(struct plot *plot, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For a host:NAME. False if memory ran out. */
bool plot_add_jobs(struct plot *plot, const struct js_run *run);

/* Notes what was merged, and where samples are missing. False if memory ran out. */
bool plot_finish(struct plot *plot);

struct axis plot_value_axis(const struct plot *plot, size_t most_steps);
struct axis plot_time_axis(const struct plot *plot, size_t most_steps);
size_t axis_ticks(const struct axis *axis);
double axis_tick(const struct axis *axis, size_t index);
double axis_share(const struct axis *axis, double value); /* from 0 to 1 */

/* A value as an axis shows it. A unit that takes no prefix is left to the title. */
struct spelt plot_spell(const struct plot *plot, double value);
bool unit_takes_prefix(const char *unit);

struct terminal_style {
    size_t width, height; /* of the whole picture, and of its drawing area */
    bool colour, unicode;
};

/* False if memory ran out. */
bool plot_write_text(FILE *out, const struct plot *plot, const struct terminal_style *style);
void plot_write_svg(FILE *out, const struct plot *plot, size_t width, size_t height);

#endif
