/* Clocks, in nanoseconds unless the name says otherwise. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
#define NS_PER_DAY (86400 * NS_PER_SECOND)

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static inline int64_t clock_ms(clockid_t clock)
{
    return clock_read(clock) / NS_PER_MS;
}

static inline int64_t clock_wall(void)
{
    return clock_read(CLOCK_REALTIME);
}

/* Since boot. It never steps. */
static inline int64_t clock_steady(void)
{
    return clock_read(CLOCK_BOOTTIME);
}

/* The clock that perf events are stamped with. It stands still while the machine sleeps. */
static inline int64_t clock_monotonic(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(int64_t time)
{
    return (struct timespec){time / NS_PER_SECOND, time % NS_PER_SECOND};
}

/* A timeout for poll that ends no sooner than the steady time `deadline`. */
static inline int clock_ms_until(int64_t deadline)
{
    int64_t left = (deadline - clock_steady() + NS_PER_MS - 1) / NS_PER_MS;
    return left < 0 ? 0 : left > INT32_MAX ? INT32_MAX : (int)left;
}

#endif
