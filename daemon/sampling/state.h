/* The file .state in the host's folder, by which jobs outlast the process that began them. */
#ifndef DAEMON_SAMPLING_STATE_H
#define DAEMON_SAMPLING_STATE_H

#include "daemon/sampling/sampler.h"

#define STATE_FILE ".state"

/* What was saved before the host last booted is dropped, with a note for each job. */
void state_restore(struct sampler *sampler);
int state_save(struct sampler *sampler, struct js_error *error);

#endif
