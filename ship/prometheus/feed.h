/* Gives a meter the samples of a host's files that it has not had, and keeps its place. */
#ifndef SHIP_PROMETHEUS_FEED_H
#define SHIP_PROMETHEUS_FEED_H

#include "ship/prometheus/meter.h"
#include "ship/spool/host.h"

enum {
    FEED_ENOUGH = 1
};

/* Called when the meter has a sample's values. 0 to go on, FEED_ENOUGH, or -errno. */
typedef int feed_fn(void *context, struct js_error *error);

/* `take` may be NULL. Samples that cannot be read are passed over. */
int feed_meter(struct meter *meter, const struct host *host, feed_fn *take, void *context,
               struct js_error *error);

/* Moves a new meter's place to the start of the newest file. */
void feed_skip_to_newest(struct meter *meter, const struct host *host);

/* From and to a file in the host's folder. -ENOENT if there is none; -EBADMSG if it is of no use.
 */
int feed_recall(struct meter *meter, const struct host *host, const char *name,
                struct js_error *error);
int feed_remember(const struct meter *meter, const struct host *host, const char *name,
                  struct js_error *error);

#endif
