/* Reads the lines of a plot from a run, a few hosts at a time. */
#ifndef RENDER_PLOT_SOURCE_H
#define RENDER_PLOT_SOURCE_H

#include "render/format/table.h"
#include "render/plot/plot.h"

struct plot_request {
    const struct js_metric_definition *metric; /* or NULL, for a type and a key */
    size_t metric_index;
    const char *type, *key;
    const char *host, *device; /* NULL for all */
    bool by_device;
    size_t most_columns, most_rows;
    struct table *table; /* if not NULL, it gets every cell: time, host, device, value */
};

/* Fills a zeroed plot, which is to be freed even after a failure. 0 or -errno. */
int plot_read(struct js_run *run, const struct plot_request *request, struct plot *plot,
              struct js_error *error);

#endif
