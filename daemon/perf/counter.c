#include "daemon/perf/counter.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <time.h>

#include "record/record.h"

/* A turn lasts one tick of the kernel's clock, which is at most 10 ms. */
#define SEVERAL_TICKS (NS_PER_SECOND / 20)
#define MANY_TURNS (NS_PER_SECOND / 2)
#define MOST_GROUPS 64

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

int perf_meter_open(struct perf_meter *meter, const struct perf_code *codes, size_t count,
                    struct perf_target target)
{
    *meter = (struct perf_meter){.on_cpu = target.cpu >= 0};
    int result = perf_group_open(&meter->group, codes, count, target);
    meter->read_at = now();
    return result;
}

static int switch_group(const struct perf_meter *meter, unsigned long request)
{
    return ioctl(meter->group.fds[0], request, 0) < 0 ? -errno : 0;
}

/* It stops before the read and starts after it, so that an interval is counted wholly or not at
 * all: a reader would scale a sliver of counting up to the whole. */
int perf_meter_read(struct perf_meter *meter, bool stand_aside, struct perf_reading *reading)
{
    int64_t elapsed = now() - meter->read_at;
    int result = 0;
    if (stand_aside && !meter->stands_aside)
        result = switch_group(meter, PERF_EVENT_IOC_DISABLE);
    if (result < 0 || (result = perf_group_read(&meter->group, reading)) < 0)
        return result;
    if (meter->stands_aside) {
        meter->stood_aside += (uint64_t)elapsed;
        if (!stand_aside && (result = switch_group(meter, PERF_EVENT_IOC_ENABLE)) < 0)
            return result;
    } else if (meter->on_cpu && reading->enabled == meter->enabled && elapsed > SEVERAL_TICKS) {
        return -ENODEV; /* frozen: its CPU has been offline */
    }
    uint64_t wanted = reading->enabled - meter->enabled, got = reading->running - meter->running;
    meter->waited = stand_aside || got > wanted / MOST_GROUPS ? 0 : meter->waited + wanted;
    meter->enabled = reading->enabled;
    meter->running = reading->running;
    meter->stands_aside = stand_aside;
    meter->read_at = now();
    reading->enabled += meter->stood_aside;
    return 0;
}

bool perf_meter_starves(const struct perf_meter *meter)
{
    return meter->waited > MANY_TURNS;
}
