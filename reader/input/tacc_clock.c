#include "reader/input/tacc_clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int by_time(const void *left, const void *right)
{
    return ORDER(((const struct tacc_record *)left)->time,
                 ((const struct tacc_record *)right)->time);
}

static bool is_repeat(const struct tacc_clock *clock, struct tacc_record record)
{
    const struct tacc_record *earlier =
        bsearch(&record, clock->seen.items, clock->seen.count, sizeof record, by_time);
    return earlier && earlier->size == record.size &&
           memcmp(earlier->text, record.text, record.size) == 0;
}

/* Far ahead of the records on both sides, which agree with each other. */
static bool is_outlier(const struct tacc_clock *clock, int64_t time, int64_t next_time)
{
    size_t count = clock->seen.count;
    int64_t latest = clock->seen.items[count - 1].time, leap = time - latest;
    int64_t spacing = count > 1 ? latest - clock->seen.items[count - 2].time : 0;
    return next_time > latest && leap / 4 > next_time - latest && leap / 4 > spacing &&
           leap > 3600 * NS_PER_SECOND;
}

int tacc_clock_place(struct tacc_clock *clock, struct tacc_record record, bool has_marks,
                     int64_t next_time, const struct rec_complaints *complaints, uint64_t line)
{
    int64_t latest = clock->seen.count ? clock->seen.items[clock->seen.count - 1].time : -1;
    if (clock->seen.count && is_outlier(clock, record.time, next_time)) {
        rec_complain(complaints, REC_DAMAGED, line,
                     "the time is %lld s ahead of the next one, so this record is left out",
                     (long long)((record.time - next_time) / NS_PER_SECOND));
        return 0;
    }
    if (record.time < latest) {
        if (is_repeat(clock, record))
            return 0;
        rec_complain(complaints, REC_ODD, line, "the time goes back by %lld s",
                     (long long)((latest - record.time) / NS_PER_SECOND));
        if (latest - record.time >
            NS_PER_DAY) /* more likely a wrong digit before than a clock step now */
            clock->seen.count = 0;
        else if (!has_marks)
            return 0;
    }
    if (clock->seen.count && record.time <= latest) {
        clock->last++;
        return 1;
    }
    clock->last = record.time;
    return ARRAY_PUSH(clock->seen, record) ? 1 : -ENOMEM;
}
