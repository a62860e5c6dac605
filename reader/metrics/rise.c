/* The time is cut into parts, and each part's highest level is compared with that of the part
 * before. So the dips of a garbage collector do not matter. */
#include "reader/metrics/rise.h"

#include <math.h>

enum {
    PARTS_OF_THE_TIME = 10,
    MOST_RISES = 6, /* so a program may first load its input */
    FEWEST_RISES = 4
};

struct part {
    double level, end;
};

static double seconds_at(struct course course, size_t time)
{
    return (double)(course.grid.times[time] - course.grid.times[0]) / 1e9;
}

static double level_in(struct course course, size_t interval)
{
    return course.value(course.context, interval);
}

/* The intervals before the one in which the program ended. The next may repeat its last level. */
static size_t count_whole_intervals(struct course course)
{
    size_t count = course.grid.n_intervals;
    double peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = fmax(peak, level_in(course, i));
    while (count && !(level_in(course, count - 1) >= peak / 2))
        count--;
    if (count > 1 && level_in(course, count - 1) <= level_in(course, count - 2))
        count--;
    return count ? count - 1 : 0;
}

/* The latest comes first. It stops at a part in which nothing is known. */
static size_t cut_into_parts(struct course course, size_t end, struct part *parts)
{
    double length = seconds_at(course, end) / PARTS_OF_THE_TIME;
    size_t count = 0;
    while (end && count <= MOST_RISES) {
        struct part part = {NAN, seconds_at(course, end)};
        do
            part.level = fmax(part.level, level_in(course, --end));
        while (end && part.end - seconds_at(course, end) < 0.9 * length);
        if (isnan(part.level))
            break;
        parts[count++] = part;
        if (count > FEWEST_RISES && part.end <= 0.4 * parts->end)
            break;
    }
    return count;
}

static double rate_between(const struct part *later, const struct part *earlier)
{
    return (later->level - earlier->level) / (later->end - earlier->end);
}

double course_rise(struct course course)
{
    struct part parts[MOST_RISES + 1];
    size_t end = count_whole_intervals(course);
    size_t count = end ? cut_into_parts(course, end, parts) : 0, n_flat = 0;
    if (count <= FEWEST_RISES || parts->end < 0.6 * seconds_at(course, course.grid.n_intervals))
        return 0;
    const struct part *first = &parts[count - 1];
    double mean = rate_between(parts, first);
    if (!(mean > 0) || first->end > 0.55 * parts->end ||
        rate_between(parts, parts + 1) < 0.4 * mean)
        return 0;
    for (const struct part *part = parts; part < first; part++) {
        if (fabs(part->level - part[1].level) > (parts->level - first->level) / 2)
            return 0;
        n_flat += rate_between(part, part + 1) < mean / 4;
    }
    return n_flat <= 1 ? fmax(0, rate_between(parts, parts + count / 2)) : 0;
}
