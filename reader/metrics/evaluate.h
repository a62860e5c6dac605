/* Computes a metric from the readings of its signals. */
#ifndef READER_METRICS_EVALUATE_H
#define READER_METRICS_EVALUATE_H

#include "reader/metrics/signals.h"

struct host_figures {
    size_t cores;                    /* the job's; 0 if unknown */
    struct signal_reading *readings; /* one for each signal */
};

/* Hosts that lack something that the formula needs are left out. The text is borrowed. */
struct js_metric evaluate_metric(const struct metric *metric, const struct host_figures *hosts,
                                 size_t n_hosts);

#endif
