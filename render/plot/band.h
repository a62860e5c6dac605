/* The lowest, mean and highest of any number of lines, column by column. */
#ifndef RENDER_PLOT_BAND_H
#define RENDER_PLOT_BAND_H

#include "base/arena.h"
#include "jobstats.h"

struct band {
    size_t n_columns;
    double *low, *mean, *high; /* NaN where no line has a value */
    double *count;             /* of the lines that have one */
};

/* False if memory ran out. */
bool band_start(struct band *band, size_t n_columns, struct arena *memory);
void band_add(struct band *band, const double *cells);

#endif
