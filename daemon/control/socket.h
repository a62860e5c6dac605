/* The control socket, .socket in the host's folder. A request and a reply are a packet each. */
#ifndef DAEMON_CONTROL_SOCKET_H
#define DAEMON_CONTROL_SOCKET_H

#include "daemon/spool/spool.h"

/* A reply is one of these, and then the text to show. */
#define REPLY_DONE '0'
#define REPLY_FAILED '1'
enum {
    REPLY_MAX_SIZE = 128 << 10
};

/* For the holder of the spool's lock. Returns a descriptor that does not block, or -errno. */
int socket_listen(const struct spool *spool, struct js_error *error);
void socket_remove(const struct spool *spool);

/* Returns a descriptor that does not block; -ECONNREFUSED if no daemon listens; -EAGAIN if its
 * queue is full; or another -errno. With `any_host`, a daemon that gave itself another name will
 * do. */
int socket_connect(const struct spool *spool, bool any_host);

#endif
