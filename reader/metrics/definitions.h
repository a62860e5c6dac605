/* Signals and metrics, as schemas/metrics defines them. See docs/schemas.md.
 * A signal is one quantity on a host, however that host records it. A metric is a formula of them.
 */
#ifndef READER_METRICS_DEFINITIONS_H
#define READER_METRICS_DEFINITIONS_H

#include "base/array.h"
#include "jobstats.h"
#include "reader/metrics/formula.h"

struct signal_term {
    const char *key;
    double weight;
    bool optional; /* without it the signal is a lower bound */
};

/* One way to get a signal: a weighted sum of one type's keys, over the job's devices. */
struct recipe {
    const char *types; /* patterns */
    const struct signal_term *terms;
    size_t n_terms; /* 0 if such a type means that the signal cannot be had */
    enum js_bound bound;
    const char *note; /* why it is a bound, or cannot be had; or NULL */
};

struct signal {
    const char *name;
    const char *missing;          /* what to say when no recipe fits */
    ARRAY(struct recipe) recipes; /* best first */
};

/* The meanings of a formula's names. A signal's name has its index as meaning. */
enum formula_meaning {
    OVER_HOSTS_SUM,
    OVER_HOSTS_MEAN,
    OVER_HOSTS_MIN,
    OVER_HOSTS_MAX,
    SIGNAL_TOTAL,
    SIGNAL_RATE,
    SIGNAL_SECONDS,
    SIGNAL_PEAK,
    HOST_CORES,
};

struct metric {
    struct js_metric_definition public;
    const struct formula *formula;
    double ceiling; /* 0 if it has none */
};

struct definitions {
    ARRAY(struct signal) signals;
    ARRAY(struct metric) metrics;
    struct arena memory;
    size_t n_prepended; /* recipes of the section being read */
};

/* Fills zeroed definitions. Free them even after a failure. */
int definitions_load(struct definitions *definitions, const char *config_dir,
                     struct js_error *error);
void definitions_free(struct definitions *definitions);

#endif
