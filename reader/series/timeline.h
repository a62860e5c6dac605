/* One host's raw samples of a run, from all its files, in order and each once. */
#ifndef READER_SERIES_TIMELINE_H
#define READER_SERIES_TIMELINE_H

#include "reader/runs/run.h"

/* Samples closer than this have the same time. Only the corrector tells them apart. */
enum {
    SAME_TIME = 1000
};

struct timeline {
    const struct span *span;
    ARRAY(const struct kept_sample *) samples;
    int64_t *times; /* rising; wall time at the start, then monotonic time where there is any */
    ARRAY(size_t) batch_ends; /* a batch is samples whose values follow one another in columns */
    ARRAY(size_t) restarts;   /* the samples, but for the first, with marks or after a reboot */
    size_t n_gaps, n_reboots, n_clock_steps;
    bool shared; /* with another job, for an interval at least */
    ARRAY(const struct fragment *) fragments;
    ARRAY(struct fragment *) owned;
};

/* `wanted` names the type as it is stored. Free the zeroed timeline even after a failure. */
int timeline_read(struct js_run *run, size_t host, struct wanted wanted, struct loader *loader,
                  struct timeline *timeline, struct js_error *error);
void timeline_free(struct timeline *timeline);

/* Writes the times without repeats, but always the first and the last. Returns how many. */
size_t timeline_distinct_times(const struct timeline *timeline, int64_t *times);

#endif
