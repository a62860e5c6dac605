/* The two sockets that the service listens on. */
#ifndef SERVE_SOCKETS_H
#define SERVE_SOCKETS_H

#include "serve/config.h"

enum {
    SOCKET_USERS,
    SOCKET_PROXY,
    N_SOCKETS
};

struct sockets {
    int fds[N_SOCKETS];          /* or -1 */
    const char *made[N_SOCKETS]; /* the paths that are ours to remove */
};

/* Takes those that systemd passes on, and gives their number. Close them even after a failure. */
int sockets_take(struct sockets *sockets, struct js_error *error);

/* Makes those of the config instead. Call it before there are threads. */
int sockets_make(const struct serve_config *config, struct sockets *sockets,
                 struct js_error *error);
void sockets_close(struct sockets *sockets);

#endif
