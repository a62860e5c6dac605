/* Cuts a run's time into the columns of a picture, and fills them from a host's own samples.
 * Aligned arrays would not do: they carry a counter's mean rate across a gap. */
#ifndef RENDER_PLOT_COLUMNS_H
#define RENDER_PLOT_COLUMNS_H

#include "jobstats.h"

struct columns {
    size_t count;
    int64_t *edges; /* count + 1, rising; free() releases it */
};

/* One line of a picture, at its host's own times. */
struct line {
    const int64_t *times;
    size_t n_times;
    int64_t interval;     /* between the host's samples; 0 if unknown */
    bool is_level;        /* a value for each time; else one for each interval */
    const double *values; /* NaN where unknown */
};

/* About `most` columns, or fewer. Those for levels are centred on the samples, and those for
 * rates lie between them. -ENODATA if the run has no length. */
int columns_make(struct js_run *run, size_t most, bool for_levels, struct columns *columns,
                 struct js_error *error);

/* The same for rates, over the samples that cover the time between `from` and `to`. */
int columns_make_between(struct js_run *run, size_t most, int64_t from, int64_t to,
                         struct columns *columns, struct js_error *error);

/* Whether it is a node over so long a period that it is read in parts, as parts.h tells. Then the
 * columns above are made of those below, and not of its samples. */
bool is_read_in_parts(const struct js_run *run);

/* A few thousand at most, each of whole intervals. They cover at least the time that is asked. */
int columns_make_even(const struct js_run *run, int64_t from, int64_t to, struct columns *columns,
                      struct js_error *error);

/* Writes the line's mean in each column, or NaN where too little of the column was sampled. */
void columns_fill(const struct columns *columns, const struct line *line, double *cells);

/* The mean over time of the cells that are known, or NaN. */
double columns_mean(const struct columns *columns, const double *cells);

/* The column at a share, from 0 to 1, of the run. */
size_t columns_at(const struct columns *columns, double share);

/* How far through the run an edge lies, from 0 to 1. */
double columns_share(const struct columns *columns, size_t edge);

/* Whether samples are missing between times[index] and the next. */
bool line_has_gap(const struct line *line, size_t index);

/* A line with the host's times, and no values yet. */
struct line line_of_host(const struct js_host *host);

#endif
