#ifndef READER_CORE_PERIOD_H
#define READER_CORE_PERIOD_H

#include <stdbool.h>
#include <time.h>

#include "base/clock.h"
#include "record/record.h"

struct period {
    int64_t since, until; /* both included */
};

#define ALL_TIME ((struct period){0, INT64_MAX})
#define NO_TIME ((struct period){INT64_MAX, -1})

static inline void period_widen(struct period *period, struct period more)
{
    period->since = more.since < period->since ? more.since : period->since;
    period->until = more.until > period->until ? more.until : period->until;
}

static inline bool periods_touch(struct period a, struct period b)
{
    return a.since <= b.until && b.since <= a.until;
}

/* In UTC, from the epoch. */
static inline int64_t day_of(int64_t time)
{
    return time / NS_PER_DAY;
}

/* It stays within all time. */
static inline struct period period_pad(struct period period, int64_t margin)
{
    return (struct period){period.since > margin ? period.since - margin : 0,
                           period.until < INT64_MAX - margin ? period.until + margin : INT64_MAX};
}

#endif
