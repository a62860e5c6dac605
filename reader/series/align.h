/* Moves a host's series from its own sample times to other times. */
#ifndef READER_SERIES_ALIGN_H
#define READER_SERIES_ALIGN_H

#include "reader/series/table.h"
#include "reader/series/timeline.h"

/* How each new row is made; the same for all of a host's series. */
struct alignment {
    const int64_t *times;
    size_t n_times;
    struct row_source *rows; /* NULL if the times are the host's own */
};

/* Borrows `times`. 0 or -ENOMEM. free(rows) releases it. */
int alignment_plan(const struct timeline *timeline, const int64_t *times, size_t n_times,
                   bool interpolate, struct alignment *alignment);

/* What the margins of a window with so many times of its own become. */
struct margins align_margins(struct margins margins, const int64_t *own, size_t count,
                             const struct alignment *alignment);

/* Aligns a derived table, and points its series at their arrays. */
int align_table(struct js_table *table, const struct alignment *alignment, struct js_error *error);

#endif
