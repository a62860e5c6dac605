/* A host that gets another name within one boot keeps its open jobs. The file .identity in a host's
 * folder tells whose it is by what a new name leaves alone: the boot, the container and the config
 * file. Names from --hostname take no part, since they stand for several nodes on one host. */
#ifndef DAEMON_CONTROL_HOST_RENAME_H
#define DAEMON_CONTROL_HOST_RENAME_H

#include "daemon/spool/spool.h"

/* As spool_lock, and then it moves the state from the folder of the host's former name.
 * -EWOULDBLOCK also if another process has that folder. */
int host_rename_lock_spool(struct spool *spool, const struct config *config,
                           struct js_error *error);

/* As socket_connect, but it also reaches a daemon that still runs under the former name. */
int host_rename_connect(const struct spool *spool, const struct config *config, bool any_host);

#endif
