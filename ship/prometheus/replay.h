/* Gives a registry the samples of a host's files that it has not had, and keeps its place. */
#ifndef SHIP_PROMETHEUS_REPLAY_H
#define SHIP_PROMETHEUS_REPLAY_H

#include <time.h>

#include "ship/prometheus/registry.h"
#include "ship/spool/host.h"

enum {
    REPLAY_ENOUGH = 1
};

/* What a wrong clock has left must not stop all that comes after it. */
static inline bool is_far_ahead(uint64_t seconds)
{
    return seconds > (uint64_t)time(NULL) + NS_PER_DAY / NS_PER_SECOND;
}

/* Called when the registry has a sample's values. 0 to go on, REPLAY_ENOUGH, or -errno. */
typedef int replay_fn(void *context, struct js_error *error);

/* `take` may be NULL. Samples that cannot be read are passed over. */
int replay_host(struct registry *registry, const struct host *host, replay_fn *take, void *context,
                struct js_error *error);

/* Moves a new registry's place to the start of the newest file. */
void replay_skip_to_newest(struct registry *registry, const struct host *host);

/* ---- state_file.c ---- */

/* From and to a file in the host's folder. -ENOENT if there is none; -EBADMSG if it is of no use.
 */
int state_file_read(struct registry *registry, const struct host *host, const char *name,
                    struct js_error *error);
int state_file_write(const struct registry *registry, const struct host *host, const char *name,
                     struct js_error *error);

#endif
