#include <stdlib.h>

#include "ship/segments.h"
#include "tests/unit/harness.h"

struct day {
    uint64_t size, sent;
    size_t most_segments;
};

static struct day ship_a_day(size_t n_runs, uint64_t least, uint64_t most)
{
    struct progress progress = {0};
    struct day day = {0};
    uint64_t seed = 1;
    REQUIRE(ARRAY_RESERVE(progress.segments, n_runs));
    for (size_t run = 0; run < n_runs; run++) {
        day.size += least + test_random(&seed) % (most - least + 1);
        size_t first = segments_first_to_join(&progress, day.size);
        if (first == progress.segments.count)
            progress.segments.items[first] = progress.sent;
        day.sent += day.size - progress.segments.items[first];
        progress.segments.count = first + 1;
        progress.sent = day.size;
        day.most_segments = first >= day.most_segments ? first + 1 : day.most_segments;
    }
    progress_reset(&progress);
    return day;
}

TEST(a_usual_day_has_few_segments_and_is_sent_three_times_at_most)
{
    struct day day = ship_a_day(720, 6000, 10000);
    CU_ASSERT(day.most_segments <= 32);
    CU_ASSERT(day.sent <= 3 * day.size);
}

TEST(a_job_a_second_does_not_flood_the_archive)
{
    struct day day = ship_a_day(86400, 100, 4000);
    CU_ASSERT(day.most_segments <= 200);
    CU_ASSERT(day.sent <= 4 * day.size);
}

TEST(large_segments_are_sent_once)
{
    struct day day = ship_a_day(100, 1 << 20, 1 << 20);
    CHECK_NUMBER(day.sent, day.size);
}
