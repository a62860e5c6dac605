/* Turns one counter's raw readings into a count from 0. The rules are in docs/correction.md. */
#ifndef READER_SERIES_CORRECT_H
#define READER_SERIES_CORRECT_H

#include "jobstats.h"
#include "reader/series/kernels.h"
#include "record/counter.h"

/* A raw state is JS_PRESENT or JS_ABSENT, with the RAW_ bits of record/counter.h for what happened
 * since the row before. */
enum {
    RAW_BAD_READ = 1 << 5 /* on an absent row: it was read, but wrongly */
};

/* A table may be a window on a job, with rows on either side that are only there to judge the
 * others by. Totals and corrections leave those out. Zeroed margins are those of a whole job. */
struct margins {
    size_t before;               /* rows before the one that it counts from */
    size_t after;                /* rows after the one that it counts to */
    bool has_earlier, has_later; /* windows */
};

/* Whether what happened up to the row, since the one before, is this window's. */
static inline bool row_counts(struct margins margins, size_t n_times, size_t row)
{
    return (row > margins.before || !margins.has_earlier) && row + margins.after < n_times;
}

/* A raw value, with what has happened since. Its time is 0 if there is none. */
struct last_reading {
    uint64_t value;
    int64_t time;
    uint8_t events;
};

/* Working space for series of up to n_times rows. */
struct corrector {
    const int64_t *times;
    size_t n_times;
    int64_t interval;      /* 0 if unknown */
    uint64_t *corrections; /* counts to add to, by enum js_correction */
    struct margins margins;

    size_t last_doubt; /* the last row whose correction took its neighbours to decide, or 0 */

    /* Set before each counter: its reading from an earlier window, which then stands in row 0 if no
     * later one is in the margin. Afterwards: the one to carry on, if it ends absent. */
    struct last_reading carried;
    bool used_carried;

    struct counter_reading *readings;
    bool may_have_gaps;
    const struct kernels *kernels;
    uint64_t *limits; /* the highest possible rise to each row, at `limits_rate` */
    double limits_rate;
};

/* Set the first five members before. 0 or -ENOMEM. */
int corrector_start(struct corrector *corrector);
void corrector_finish(struct corrector *corrector);

/* Rewrites the values and states in place, and fills in all of *series but its arrays. It is
 * fastest if counters with one max_rate follow one another. */
void correct_counter(struct corrector *corrector, const struct counter_rules *rules,
                     uint64_t *values, uint8_t *states, struct js_series *series);

/* About half of all counters never move. Such a one may be left *flat*: its value is only in its
 * first row, the others are 0, and its states lack JS_PRESENT. */
void correct_flat_counter(struct corrector *corrector, const struct counter_rules *rules,
                          uint64_t *values, uint8_t *states, struct js_series *series);
void spell_out_flat(uint64_t *values, uint8_t *states, size_t count);

/* As correct_counter with no short cuts, for tests to hold them against. */
void correct_counter_in_full(struct corrector *corrector, const struct counter_rules *rules,
                             uint64_t *values, uint8_t *states, struct js_series *series);

/* Counts a correction, in the table's tally and in the series. */
static inline void note_correction(uint64_t *corrections, struct js_series *series,
                                   enum js_correction kind)
{
    corrections[kind]++;
    series->corrections |= 1U << kind;
}

static inline bool is_whole(const uint8_t *states, size_t n_times)
{
    return best_kernels()->find_other_state(states, JS_PRESENT, 0, 0, n_times) == n_times;
}

/* Sets has_values, total and seconds from corrected values, and marks a lower bound if they do
 * not cover all the times. */
void measure_counter(const int64_t *times, size_t n_times, struct margins margins,
                     const uint64_t *values, const uint8_t *states, struct js_series *series);

/* The same for one that is present in every row. */
void measure_whole(const int64_t *times, size_t n_times, struct margins margins,
                   const uint64_t *values, struct js_series *series);

#endif
