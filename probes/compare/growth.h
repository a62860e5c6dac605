/* How a figure grows with the size of the workload. */
#ifndef PROBES_COMPARE_GROWTH_H
#define PROBES_COMPARE_GROWTH_H

#include "probes/compare/statistics.h"

enum {
    MOST_WORKLOADS = 256
};

enum model {
    MODEL_CONSTANT,    /* a */
    MODEL_LOGARITHMIC, /* a + b ln n */
    MODEL_LINEAR,      /* a + b n */
    MODEL_N_LOG_N,     /* a + b n ln n */
    MODEL_QUADRATIC,   /* a + b n^2, or a + b n^2 + c n */
    MODEL_POWER,       /* a + b n^exponent */
    N_MODELS
};

struct sized_repeats {
    double size;
    struct repeats repeats;
};

struct growth {
    enum model model;
    double r_squared;
    double exponent;         /* NaN unless the model is a power */
    double misfit[N_MODELS]; /* chi-square */
};

const char *growth_name(enum model model);

/* A workload's size, or NaN if it is not a number above 0. */
double growth_size(const char *workload);

/* False if there are not three different sizes, or if a size's typical value is 0. */
bool growth_fit(const struct sized_repeats *points, size_t n_points, struct growth *growth);

/* Above 0 if `after` is of a steeper class, below 0 if of a flatter one. 0 if they are of one
 * class, or if one class would fit both. */
int growth_order(const struct growth *before, const struct growth *after);

#endif
