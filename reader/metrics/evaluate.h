/* Computes a metric from the readings of its signals. */
#ifndef READER_METRICS_EVALUATE_H
#define READER_METRICS_EVALUATE_H

#include "reader/metrics/figures.h"

/* In place of the index of an interval. */
#define WHOLE_RUN SIZE_MAX
#define LATEST_INTERVAL (SIZE_MAX - 1)

struct figure {
    double value;
    const char *note; /* why it is NaN, or not exact */
    enum js_bound bound;
    bool shared;
    bool unrecorded, has_other_doubts; /* as in a signal_reading */
    bool needs_all_hosts;              /* it rests on a guess that holds only for their sum */
    double unseen;
};

/* What one of a metric's functions over hosts has seen. It starts as zeros. */
struct tally {
    double value, squares;
};

/* A part of a formula that is about one host. */
struct figure evaluate_on_host(const struct formula *node, const struct host_figures *host,
                               size_t interval);

/* Whether the host has all that the metric needs, over the whole run. */
bool host_has_metric(const struct metric *metric, const struct host_figures *host);

/* Writes values[tally][interval]: what the host adds to the metric's tallies, or NaN. */
void evaluate_over_time(const struct metric *metric, const struct host_figures *host,
                        size_t n_intervals, double *values);

/* Adds those to tallies[interval][tally], and counts the host, wherever it lacks none of them. */
void tally_over_time(const struct metric *metric, const double *values, size_t n_intervals,
                     struct tally *tallies, uint32_t *n_hosts);
double tallied_value(const struct metric *metric, const struct tally *tallies, uint32_t n_hosts);

/* Over the whole run. Hosts that lack something are left out. The text is borrowed. */
struct js_metric evaluate_metric(const struct metric *metric, const struct host_figures *hosts,
                                 size_t n_hosts);

/* The most that a metric which is a lower bound can be: infinity, unless it has a ceiling and lacks
 * only time. */
double evaluate_highest(const struct metric *metric, const struct host_figures *hosts,
                        size_t n_hosts);

/* As evaluate_metric, over each host's latest interval. */
double evaluate_latest(const struct metric *metric, const struct host_figures *hosts,
                       size_t n_hosts);

#endif
