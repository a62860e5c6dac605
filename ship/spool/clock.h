#ifndef SHIP_SPOOL_CLOCK_H
#define SHIP_SPOOL_CLOCK_H

#include "base/clock.h"

enum {
    HOUR = 3600,
    DAY = 86400
};

/* Since the epoch. */
static inline int64_t clock_seconds(void)
{
    return clock_wall() / NS_PER_SECOND;
}

#endif
