/* A node's period may be years long. So it is read a part at a time, and each of its lines is kept
 * only as its means over a few thousand even columns. */
#ifndef RENDER_PLOT_PARTS_H
#define RENDER_PLOT_PARTS_H

#include "base/names.h"
#include "render/plot/columns.h"

/* A zeroed one is empty. */
struct parts {
    struct columns columns;
    size_t first, end;  /* the columns of the part in hand */
    struct names names; /* of the lines, in the order in which they came */
    ARRAY(double *) cells;
    struct arena memory;
};

/* Calls `take` for each part of the time that has samples. Neighbours share a few of them. */
int parts_read(struct parts *parts, struct js_run *run, int64_t from, int64_t to, const char *type,
               js_host_fn *take, void *context, struct js_error *error);

/* For `take` to call, with each of the part's lines. False if memory ran out. */
bool parts_add(struct parts *parts, const char *name, const struct line *line);

/* All parts of the line with this number among the names. */
struct line parts_line(const struct parts *parts, size_t index);

void parts_free(struct parts *parts);

#endif
