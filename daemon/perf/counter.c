#include "daemon/perf/counter.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "record/record.h"

/* A turn lasts one tick of the kernel's clock, which is at most 10 ms. */
#define SEVERAL_TICKS (NS_PER_SECOND / 20)
#define MANY_TURNS (NS_PER_SECOND / 2)
#define MOST_GROUPS 64

int perf_counter_open(struct perf_counter *counter, const struct perf_code *codes, size_t count,
                      struct perf_target target)
{
    *counter = (struct perf_counter){.on_cpu = target.cpu >= 0};
    int result = perf_group_open(&counter->group, codes, count, target);
    counter->read_at = clock_steady();
    return result;
}

static int switch_group(const struct perf_counter *counter, unsigned long request)
{
    return ioctl(counter->group.fds[0], request, 0) < 0 ? -errno : 0;
}

/* It stops before the read and starts after it, so that an interval is counted wholly or not at
 * all: a reader would scale a sliver of counting up to the whole. */
int perf_counter_read(struct perf_counter *counter, bool paused, struct perf_counts *counts)
{
    int64_t elapsed = clock_steady() - counter->read_at;
    int result = 0;
    if (paused && !counter->is_paused)
        result = switch_group(counter, PERF_EVENT_IOC_DISABLE);
    if (result < 0 || (result = perf_group_read(&counter->group, counts)) < 0)
        return result;
    if (counter->is_paused) {
        counter->paused_time += (uint64_t)elapsed;
        if (!paused && (result = switch_group(counter, PERF_EVENT_IOC_ENABLE)) < 0)
            return result;
    } else if (counter->on_cpu && counts->enabled == counter->enabled && elapsed > SEVERAL_TICKS) {
        return -ENODEV; /* frozen: its CPU has been offline */
    }
    uint64_t wanted = counts->enabled - counter->enabled, got = counts->running - counter->running;
    counter->waited = paused || got > wanted / MOST_GROUPS ? 0 : counter->waited + wanted;
    counter->enabled = counts->enabled;
    counter->running = counts->running;
    counter->is_paused = paused;
    counter->read_at = clock_steady();
    counts->enabled += counter->paused_time;
    return 0;
}

bool perf_counter_is_starved(const struct perf_counter *counter)
{
    return counter->waited > MANY_TURNS;
}
