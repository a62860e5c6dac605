/* Signals and metrics, as schemas/metrics defines them. See docs/metrics.md.
 * A signal is one quantity on a host, however that host records it. A metric is a formula of them.
 */
#ifndef READER_METRICS_DEFINITIONS_H
#define READER_METRICS_DEFINITIONS_H

#include "base/array.h"
#include "jobstats.h"
#include "reader/metrics/formula.h"
#include "record/recipe.h"

struct signal {
    const char *name;
    const char *missing;          /* what to say when no recipe fits */
    const char *if_zero;          /* what to say when it is never above 0; NULL if it may be 0 */
    ARRAY(struct recipe) recipes; /* best first */
    uint64_t type_mask;           /* of all their types */
    bool highest_device;          /* its peak is that of one device, and not of their sum */
    bool per_core;                /* its devices are threads, to be added up for each core */
    bool goes_on;                 /* while the job is suspended */
};

/* The meanings of a formula's names. `index` is the signal's, or that of the tally over hosts. */
enum formula_meaning {
    OVER_HOSTS_SUM,
    OVER_HOSTS_MEAN,
    OVER_HOSTS_MIN,
    OVER_HOSTS_MAX,
    OVER_HOSTS_SPREAD,
    SIGNAL_TOTAL,
    SIGNAL_RATE,
    SIGNAL_SECONDS,
    SIGNAL_PEAK,
    SIGNAL_DEVICES,
    SIGNAL_DEVICE_SPREAD,
    SIGNAL_TIME_SPREAD,
    SIGNAL_IDLE_DEVICES,
    EITHER,
    HOST_CORES,
    HOST_PHYSICAL_CORES,
    HOST_ALLOWED_CPUS,
    HOST_NODE_CPUS,
    HOST_MEMORY_REQUEST,
    N_METRIC_MEANINGS
};

enum {
    MOST_TALLIES = 8
};

struct metric {
    struct js_metric_definition public;
    struct formula *formula, *ceiling;           /* the second may be NULL */
    const struct formula *tallies[MOST_TALLIES]; /* their calls of sum, max and the like */
    size_t n_tallies;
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

/* These give an index, or -1. */
int signal_index(const struct definitions *definitions, const char *name);
int metric_index(const struct definitions *definitions, const char *name);

/* The enum formula_meaning of a function, or -1. */
int function_meaning(const char *name);

static inline bool reads_signal(const struct formula *node)
{
    return node->kind == FORMULA_CALL && node->meaning >= SIGNAL_TOTAL && node->meaning < EITHER;
}

/* min(A, B) or max(A, B), which are not over hosts. */
static inline bool picks_of_two(const struct formula *call)
{
    return call->right && (call->meaning == OVER_HOSTS_MIN || call->meaning == OVER_HOSTS_MAX);
}

/* The enum formula_meaning of something that a job holds on a host, or -1. */
int holding_meaning(const char *name);

/* Sets the flag of each signal that the formula reads. */
void find_signals(const struct formula *node, bool *signals);

/* Fills in the index of the signal that such a call names. */
int bind_signal(const struct definitions *definitions, struct formula *call,
                struct js_error *error);

int read_yes_or_no(const char *text, bool *yes, struct js_error *error);

#endif
