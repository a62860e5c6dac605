/* The daemon's end of the control socket. It never waits for a client. */
#ifndef DAEMON_CONTROL_SERVER_H
#define DAEMON_CONTROL_SERVER_H

#include <sys/socket.h>

#include "daemon/control/loans.h"
#include "daemon/sampling/sampler.h"

enum {
    MOST_CLIENTS = 64
};

struct client {
    int fd;
    struct ucred peer;
    bool served;       /* it waits for the next sample */
    uint64_t borrower; /* the serial of the job that it borrows the counters for, or 0 */
};

struct control {
    struct sampler *sampler;
    int listener;
    int ready; /* an epoll descriptor: readable when there is something to serve */
    size_t n_clients;
    struct client clients[MOST_CLIENTS];
    struct loans loans;
};

/* Close it even after a failure. */
int control_open(struct control *control, struct sampler *sampler, struct js_error *error);
void control_close(struct control *control);

/* Serves the requests that have come. All that can share a sample do. */
void control_serve(struct control *control);

#endif
