/* The hosts whose course over time differs from their peers'. A mean over the whole job would miss
 * one that stalls near the end. */
#ifndef RENDER_PAGE_OUTLIERS_H
#define RENDER_PAGE_OUTLIERS_H

#include "base/arena.h"
#include "render/plot/columns.h"

enum {
    MOST_OUTLIERS = 8
};

struct outlying_hosts {
    size_t count;                /* of all that stand out */
    size_t worst[MOST_OUTLIERS]; /* the first of them, worst first */
};

/* `cells` is [host][column], with NaN where unknown. False if memory ran out. */
bool find_outlying_hosts(const float *cells, size_t n_hosts, const struct columns *columns,
                         bool is_ratio, struct arena *memory, struct outlying_hosts *found);

#endif
