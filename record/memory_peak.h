/* What the kernel's high-water mark says of a job's memory between two readings. The mark counts
 * caches too, so it says little unless they are taken off. The daemon applies this to each of its
 * readings, and the reader to the samples of a daemon that did not. All amounts are bytes, and
 * none is NaN. It does without fmax, since libm would add to the daemon's memory. */
#ifndef RECORD_MEMORY_PEAK_H
#define RECORD_MEMORY_PEAK_H

#include <stdbool.h>
#include <sys/param.h>

/* Start with a zeroed one, which is a cgroup that has just been made. */
struct memory_reading {
    double used;  /* the most that was seen since the reading before, of what cannot be reclaimed */
    double cache; /* what can */
    double peak;  /* the high-water mark */
    double limit; /* 0 if there is none */
};

struct memory_between {
    double used;   /* at some moment, as far as that is proved */
    double needed; /* a limit that would have been enough, if there is a sign of more than that */
    double most;   /* that the mark allows, with or without a sign */
};

/* Page tables, and pages that are charged in batches, are in the mark but in no reading. */
static inline double memory_noticeable(struct memory_reading before, struct memory_reading now)
{
    return 1.02 * MAX(before.used, now.used) + 0x1p22;
}

static inline struct memory_between memory_between(struct memory_reading before,
                                                   struct memory_reading now)
{
    double seen = MAX(before.used, now.used), noticeable = memory_noticeable(before, now);
    double most = MAX(seen, now.peak - MIN(before.cache, now.cache));
    double least = now.peak > before.peak ? now.peak - MAX(before.cache, now.cache) : 0;
    /* At the limit the mark cannot rise, and a spike shows only by the cache that it drove out. */
    bool drove_out_cache = now.limit > 0 && now.peak >= 0.98 * now.limit && now.used > 0 &&
                           before.cache - now.cache > noticeable - before.used;
    return (struct memory_between){least > noticeable ? least : now.used,
                                   least > noticeable || drove_out_cache ? most : now.used, most};
}

#endif
