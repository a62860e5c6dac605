#include "render/plot/band.h"

#include <math.h>

bool band_start(struct band *band, size_t n_columns, struct arena *memory)
{
    double *cells = arena_alloc(memory, 4 * n_columns, sizeof *cells);
    if (!cells)
        return false;
    for (size_t i = 0; i < 3 * n_columns; i++)
        cells[i] = NAN;
    *band = (struct band){n_columns, cells, cells + n_columns, cells + 2 * n_columns,
                          cells + 3 * n_columns};
    return true;
}

void band_add(struct band *band, const double *cells)
{
    for (size_t i = 0; i < band->n_columns; i++) {
        if (isnan(cells[i]))
            continue;
        double count = ++band->count[i];
        band->low[i] = fmin(band->low[i], cells[i]);
        band->high[i] = fmax(band->high[i], cells[i]);
        band->mean[i] = count == 1 ? cells[i] : band->mean[i] + (cells[i] - band->mean[i]) / count;
    }
}
