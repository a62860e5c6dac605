/* What systemd's timer and path units do, for a node without systemd. */
#ifndef SHIP_WATCH_H
#define SHIP_WATCH_H

#include <stdbool.h>

#include "ship/config.h"

/* Runs the shipper once a period and when a job ends, until it is stopped. In the `background` it
 * detaches, and does nothing if the spool is watched already. Returns the exit status. */
int ship_watch(const struct ship_options *options, bool background);

#endif
