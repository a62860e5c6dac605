/* jobstatsd with no verb: the daemon. */
#ifndef DAEMON_SERVICE_H
#define DAEMON_SERVICE_H

#include "daemon/config/config.h"

struct service_options {
    const struct config_options *config;
    bool background;   /* detach and log to syslog; succeed at once if a daemon runs already */
    pid_t command_pid; /* for `jobstats run`: see sources/command.c */
};

/* Runs until SIGTERM or SIGINT. Returns the exit status. */
int service_run(const struct service_options *options);

#endif
