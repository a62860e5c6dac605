/* When a sample was taken, by every clock that its file has. */
#ifndef READER_INPUT_INSTANT_H
#define READER_INPUT_INSTANT_H

#include "base/array.h"
#include "record/record.h"

struct instant {
    int64_t wall, monotonic;
    uint64_t boot;  /* a hash of the boot id; 0 if that or the monotonic time is unknown */
    int64_t booted; /* the wall time of the boot; 0 if unknown */
};

static inline bool instant_same_boot(struct instant a, struct instant b)
{
    return a.boot && a.boot == b.boot;
}

/* Differences within this range cannot overflow, and every sample lies in it. */
static inline bool instant_is_in_range(struct instant at)
{
    const int64_t most = INT64_MAX / 2;
    return at.wall >= -most && at.wall <= most && at.monotonic >= -most && at.monotonic <= most;
}

/* The time from a to b, free of clock steps where that can be known. */
static inline int64_t instant_elapsed(struct instant a, struct instant b)
{
    return instant_same_boot(a, b) ? b.monotonic - a.monotonic : b.wall - a.wall;
}

static inline int instant_order(struct instant a, struct instant b)
{
    int64_t elapsed = instant_elapsed(a, b);
    return ORDER(0, elapsed);
}

static inline bool instant_rebooted(struct instant before, struct instant after)
{
    if (before.boot && after.boot)
        return before.boot != after.boot;
    return after.booted > before.wall;
}

#endif
