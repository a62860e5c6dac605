/* The text of `jobstatsd status`. */
#ifndef DAEMON_STATUS_H
#define DAEMON_STATUS_H

#include <stdio.h>

#include "daemon/sampler.h"

void status_print(FILE *out, struct sampler *sampler);

/* Such as "ok" or "hung". */
const char *status_of(const struct runner *runner);

#endif
