#ifndef READER_CORE_PERIOD_H
#define READER_CORE_PERIOD_H

#include <stdbool.h>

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

#endif
