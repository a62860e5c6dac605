/* Reads the lines of a plot from a run, a few hosts at a time. */
#ifndef RENDER_PLOT_SOURCE_H
#define RENDER_PLOT_SOURCE_H

#include "render/format/messages.h"
#include "render/format/table.h"
#include "render/plot/plot.h"

struct plot_request {
    const struct js_metric_definition *metric; /* or NULL, for a type and a key */
    size_t metric_index;
    const char *type, *key;
    const char *host, *device; /* NULL for all */
    bool by_device;
    size_t most_columns, most_rows;
    const struct messages *messages;
    struct table *table; /* if not NULL, it gets every cell: time, host, device, value */
};

/* Fills a zeroed plot, which is to be freed even after a failure. 0 or -errno. */
int plot_read(struct js_run *run, const struct plot_request *request, struct plot *plot,
              struct js_error *error);

enum plot_format {
    PLOT_TEXT = FORMAT_TEXT,
    PLOT_CSV = FORMAT_CSV, /* this and JSON give the numbers that would be drawn */
    PLOT_JSON = FORMAT_JSON,
    PLOT_SVG
};

struct plot_layout {
    enum plot_format format;
    uint64_t width, height; /* in characters, or pixels for SVG */
    bool as_heat_map;
};

/* Reads a plot and writes it. The layout sets the request's columns, rows and table. */
int plot_write(FILE *out, struct js_run *run, struct plot_request request,
               const struct plot_layout *layout, struct js_error *error);

#endif
