/* Time zones other than the process's own, which is the only one that the C library knows. */
#ifndef BASE_ZONE_H
#define BASE_ZONE_H

#include <stdint.h>

#include "base/error.h"

struct zone;

/* `name` is what TZ takes: Europe/Paris, a zone file's path, or CET-1CEST,M3.5.0,M10.5.0/3.
 * free() releases the zone. 0, -EINVAL for an unknown one, or -ENOMEM. */
int zone_open(const char *name, struct zone **zone, struct js_error *error);

/* Seconds east of UTC at this time. A NULL zone is the process's. */
int64_t zone_offset(const struct zone *zone, int64_t seconds);

#endif
