/* How far one set of repeats lies from another. docs/compare.md names the methods. */
#ifndef PROBES_COMPARE_STATISTICS_H
#define PROBES_COMPARE_STATISTICS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MOST_REPEATS = 1000
};

struct repeats {
    const double *values; /* none is negative */
    size_t count;
};

enum method {
    METHOD_NONE,   /* there is no interval */
    METHOD_RANKS,  /* Hodges and Lehmann's: it holds whatever the noise is like */
    METHOD_T,      /* Welch's on logarithms, where ranks cannot reach the confidence */
    METHOD_BLOCKS, /* Welch's on parts of one run */
    METHOD_STATED  /* from a noise that the user gave */
};

/* 0.1 is a tenth more. Infinite if it was 0 before. The ends are NaN with METHOD_NONE. */
struct change {
    double estimate, low, high;
    enum method method;
};

/* NaN if there are none. */
double statistics_median(struct repeats repeats);

/* Each end of the interval misses the truth with a chance of at most `tail`. False without memory.
 */
bool statistics_change(struct repeats before, struct repeats after, double tail,
                       struct change *change);

/* Between two runs' means, from the means of their parts. No interval if the parts drift. */
struct change statistics_block_change(struct repeats before, struct repeats after, double ratio,
                                      double tail);

/* Between two single values, whose relative standard deviation is known. */
struct change statistics_stated_change(double ratio, double noise, double tail);

/* The fewest repeats on each side with which ranks reach `tail`. */
size_t statistics_repeats_needed(double tail);

/* What Student's t exceeds with the chance `tail`. */
double statistics_t_quantile(double tail, unsigned freedom);

int statistics_order(const void *a, const void *b); /* of doubles, for sorting */

#endif
