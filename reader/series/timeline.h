/* One host's raw samples of a run, in order and each once: all of them, or a window. */
#ifndef READER_SERIES_TIMELINE_H
#define READER_SERIES_TIMELINE_H

#include "reader/input/chunk.h"
#include "reader/runs/run.h"

/* Samples closer than this have the same time. Only the corrector tells them apart. */
enum {
    SAME_TIME = 1000
};

/* Of all samples that have been counted. */
struct sample_counts {
    size_t n_samples, n_gaps, n_reboots, n_clock_steps;
    bool shared;      /* with another job, for an interval at least */
    bool shares_gpus; /* likewise */
    int64_t first_time, last_time, gap_time;
    size_t node_cpus, n_threads; /* as in a topology */
    size_t own_cores;            /* that the job's CPUs lie on; 0 if it names none */
};

struct timeline {
    const struct span *span;
    struct owner owner;
    ARRAY(const struct kept_sample *) samples;
    ARRAY(struct chunk *) chunks;
    struct page_file *page_file; /* that the chunks' columns lie in, or NULL */

    /* Tables are made of the first so many samples. */
    size_t n_rows;
    ARRAY(int64_t) times;     /* rising; wall time at the start, then monotonic time if known */
    int64_t first_time;       /* if not 0, that of the first sample */
    ARRAY(size_t) batch_ends; /* a batch is samples that follow one another in one chunk */
    ARRAY(size_t) restarts;   /* the samples, but for the first, at which counters may start anew */

    struct sample_counts counts;
    ARRAY(struct js_mark) marks;
    ARRAY(struct missing) missing;
    struct problems problems;
    struct arena memory;
};

/* These give NULL or false if memory ran out. */
struct timeline *timeline_new(const struct span *span);
void timeline_free(struct timeline *timeline);

/* Takes the chunk's samples from `first` to `last`, but for copies, other jobs' partial samples,
 * and those that would come before one that has its time already. */
bool timeline_add(struct timeline *timeline, struct chunk *chunk, struct instant first,
                  struct instant last);

/* Gives the first so many samples their times. */
bool timeline_set_times(struct timeline *timeline, size_t count);

/* Makes them the rows. */
bool timeline_set_rows(struct timeline *timeline, size_t count);

/* Adds the rows from `first` to before `end` to the counts and the marks. */
bool timeline_count(struct timeline *timeline, size_t first, size_t end, size_t most_marks);

/* Forgets the first so many samples. */
void timeline_drop(struct timeline *timeline, size_t count);

/* Frees all samples, and leaves what was counted. */
void timeline_clear(struct timeline *timeline);

/* Writes the rows' times without repeats, but always the first and the last. Returns how many. */
size_t timeline_distinct_times(const struct timeline *timeline, int64_t *times);

/* As js_host_why_missing. */
const char *timeline_why_missing(const struct timeline *timeline, const char *type,
                                 const char *key);

#endif
