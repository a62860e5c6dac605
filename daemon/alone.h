/* A verb that does its own work, as no daemon runs. */
#ifndef DAEMON_ALONE_H
#define DAEMON_ALONE_H

#include "daemon/request.h"
#include "daemon/spool.h"

/* The spool must be locked, unless the verb only looks. Returns an exit status, having printed
 * what there is to say, or -errno. It is back by the steady time `deadline`. */
int alone_run(struct config *config, struct spool *spool, const struct request *request,
              int64_t deadline, struct js_error *error);

#endif
