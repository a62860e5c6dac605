#ifndef SHIP_SPOOL_CLOCK_H
#define SHIP_SPOOL_CLOCK_H

#include <stdint.h>
#include <time.h>

enum {
    HOUR = 3600,
    DAY = 86400
};

static inline int64_t clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Since the epoch. */
static inline int64_t clock_seconds(void)
{
    return clock_ms(CLOCK_REALTIME) / 1000;
}

#endif
