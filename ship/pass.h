/* One run of the shipper over the whole spool. */
#ifndef SHIP_PASS_H
#define SHIP_PASS_H

#include <stdbool.h>

#include "ship/config.h"

/* Returns the exit status. A `scheduled` run prints only trouble, has a low priority, and keeps out
 * of step with the other nodes. */
int ship_run(const struct ship_options *options, bool scheduled);

/* The name that the state knows the destination by: with no secret, and with no link. */
void ship_name_destination(const char *to, char *out, size_t size);

/* This node's own number below `range`, always the same. */
int64_t ship_turn_within(int64_t range);

#endif
