#include "render/plot/parts.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"

enum {
    INTERVALS_IN_A_PART = 2880 /* a file may have to be read from its start for each part */
};

int parts_read(struct parts *parts, struct js_run *run, int64_t from, int64_t to, const char *type,
               js_host_fn *take, void *context, struct js_error *error)
{
    int64_t interval = js_run_get_info(run)->interval;
    int result = columns_make_even(run, from, to, &parts->columns, error);
    const int64_t *edges = parts->columns.edges;
    while (!result && (parts->first = parts->end) < parts->columns.count) {
        do
            parts->end++;
        while (parts->end < parts->columns.count &&
               (edges[parts->end] - edges[parts->first]) / interval < INTERVALS_IN_A_PART);
        struct js_host *host = NULL;
        result = js_host_read_between(run, 0, type, edges[parts->first] - 2 * interval,
                                      edges[parts->end] + 2 * interval, &host, error);
        result = !result ? take(context, host, error) : result == -ENODATA ? 0 : result;
        js_host_free(host);
    }
    return result;
}

bool parts_add(struct parts *parts, const char *name, const struct line *line)
{
    ssize_t index = names_add(&parts->names, name);
    if (index < 0)
        return false;
    if ((size_t)index == parts->cells.count) {
        double *cells = arena_alloc(&parts->memory, parts->columns.count, sizeof *cells);
        if (!cells || !ARRAY_PUSH(parts->cells, cells))
            return false;
        for (size_t i = 0; i < parts->columns.count; i++)
            cells[i] = NAN;
    }
    columns_fill(&(struct columns){parts->end - parts->first, parts->columns.edges + parts->first},
                 line, parts->cells.items[index] + parts->first);
    return true;
}

struct line parts_line(const struct parts *parts, size_t index)
{
    return (struct line){parts->columns.edges, parts->columns.count + 1,
                         .values = parts->cells.items[index]};
}

void parts_free(struct parts *parts)
{
    free(parts->columns.edges);
    free(parts->cells.items);
    names_free(&parts->names);
    arena_free(&parts->memory);
}
