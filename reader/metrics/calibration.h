/* What `jobstats calibrate` found on a host, applied to its signals. */
#ifndef READER_METRICS_CALIBRATION_H
#define READER_METRICS_CALIBRATION_H

#include "reader/metrics/figures.h"

/* Marks what was counted by events that failed, and makes the peaks exact. */
void calibration_apply(struct host_figures *figures, const struct host_totals *totals);

#endif
