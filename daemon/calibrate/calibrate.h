/* Checks the counters against known work, and measures the node's peaks. `jobstats calibrate` shows
 * what this prints: rows of a name, unit, rate, CPU seconds, true amount, counted amount and
 * verdict between tabs, and then sentences, which have no tab. */
#ifndef DAEMON_CALIBRATE_CALIBRATE_H
#define DAEMON_CALIBRATE_CALIBRATE_H

#include "daemon/config/config.h"

/* `loop_time` is in nanoseconds, or 0 for the default. Returns the exit status. */
int calibrate_run(const struct config_options *options, int64_t loop_time);

#endif
