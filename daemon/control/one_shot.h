/* A verb that does its own work, as no daemon runs. */
#ifndef DAEMON_CONTROL_ONE_SHOT_H
#define DAEMON_CONTROL_ONE_SHOT_H

#include "daemon/control/request.h"
#include "daemon/spool/spool.h"

/* The spool must be locked, except for `status`. Returns an exit status, having printed
 * what there is to say, or -errno. It is back by the steady time `deadline`. */
int one_shot_run(struct config *config, struct spool *spool, const struct request *request,
                 int64_t deadline, struct js_error *error);

#endif
