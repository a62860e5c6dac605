/* Borrowing the hardware counters of a job's CPUs from the node's daemon. See docs/hardware.md. */
#ifndef CLI_BORROW_H
#define CLI_BORROW_H

#include "cli/cli.h"

/* For that job, or with NULL for the caller's own. Returns a descriptor, which holds the loan until
 * it is closed, or -1. It says nothing if there is no PMU, no daemon or no such job. */
int counters_borrow(const struct invocation *invocation, const char *job);
void counters_return(int loan);

#endif
