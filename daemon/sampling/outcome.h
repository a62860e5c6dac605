/* What follows from a source's task: its requests, its state, its next try, and who is told. */
#ifndef DAEMON_SAMPLING_OUTCOME_H
#define DAEMON_SAMPLING_OUTCOME_H

#include "daemon/sampling/source_set.h"

/* For a source whose task has just ended. */
void outcome_take(struct source_set *sources, struct runner *runner);

/* For one that a sample had to leave out. */
void outcome_late(struct source_set *sources, struct runner *runner);

#endif
