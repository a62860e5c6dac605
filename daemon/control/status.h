/* The text of `jobstatsd status`. */
#ifndef DAEMON_CONTROL_STATUS_H
#define DAEMON_CONTROL_STATUS_H

#include <stdio.h>

#include "daemon/sampling/sampler.h"

void status_print(FILE *out, struct sampler *sampler);

#endif
