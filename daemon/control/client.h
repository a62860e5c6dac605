/* jobstatsd with a verb. */
#ifndef DAEMON_CONTROL_CLIENT_H
#define DAEMON_CONTROL_CLIENT_H

#include "daemon/config/config.h"
#include "daemon/control/request.h"

/* Passes the request to the spool's daemon, or carries it out if there is none. Returns the exit
 * status within a second and a half, whatever hangs: a scheduler may be waiting. */
int client_run(const struct config_options *options, const struct request *request);

#endif
