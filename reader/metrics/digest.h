/* Boils one host of a run down to its figures, a window of samples at a time. Windows are counted
 * from the job's own first sample, so nothing else has a say in the result. */
#ifndef READER_METRICS_DIGEST_H
#define READER_METRICS_DIGEST_H

#include "reader/metrics/history.h"
#include "reader/metrics/work.h"

enum {
    WINDOW_ROWS = 256,
    MARGIN_ROWS = 8,
    MOST_MARKS = 10000
};

struct digest {
    const struct js_run *run;
    struct timeline *timeline;
    size_t boundary; /* the last of its samples that has been counted, if any has */
    struct host_totals totals;
    struct work_totals work;
    bool has_windows; /* since it was made or restored */
    bool is_settled;  /* later samples cannot change what the last window counted */

    struct grid grid;
    ARRAY(int64_t) times; /* of the grid, unless that is borrowed */
    bool follows_samples; /* the grid has every `step` of the host's times, and the last */
    size_t step, n_times;

    /* Once it is concluded. Their text is borrowed from the timeline and the definitions. */
    struct host_figures figures;
    struct host_share share;
    ARRAY(struct js_type_quality) types;
};

/* It takes over the timeline, even if it gives NULL for lack of memory. `grid` is the history's,
 * or has no times if the run has one host. */
struct digest *digest_new(const struct summary_plan *plan, const struct js_run *run,
                          struct timeline *timeline, struct grid grid);
void digest_free(struct digest *digest);

/* Whether so many samples of the timeline may make a window. */
static inline bool digest_is_due(const struct digest *digest, size_t n_samples)
{
    return n_samples > (digest ? digest->boundary : 0) + WINDOW_ROWS + MARGIN_ROWS;
}

/* Counts the whole windows among the first so many samples, and drops what it no longer needs. */
int digest_advance(struct digest *digest, size_t n_samples, struct js_error *error);

/* The same for all samples but a margin, whatever their number. */
int digest_catch_up(struct digest *digest, struct js_error *error);

/* Counts all samples that are left. */
int digest_take_rest(struct digest *digest, struct js_error *error);

/* Works out the figures, and frees the samples and the totals. False if memory ran out. */
bool digest_conclude(struct digest *digest);

#endif
