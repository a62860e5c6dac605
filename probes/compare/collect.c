#include "probes/compare/collect.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "probes/compare/launch.h"
#include "probes/perf/ring.h"
#include "probes/profile/profile.h"

static const struct {
    const char *name;
    uint32_t type;
    uint64_t config;
} events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branch_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"page_faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
};

/* Less would be scaled up too far to trust. */
static const double LEAST_COVERAGE = 0.25;

static struct run_figure *add(struct run_figures *run, const char *name, const char *unit,
                              double value)
{
    run->items[run->count] = (struct run_figure){.name = name, .unit = unit, .value = value};
    return &run->items[run->count++];
}

#define set_unknown(measured, ...) \
    snprintf((measured)->reason, sizeof(measured)->reason, __VA_ARGS__)

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static int run_to_end(struct launch *launch, struct js_error *error)
{
    launch_release(launch);
    while (launch_wait(launch, -1, INT_MAX))
        continue;
    return launch_end(launch, error);
}

static int collect_time(struct launch *launch, struct run_figures *run, struct js_error *error)
{
    int result = run_to_end(launch, error);
    double user = seconds(launch->usage.ru_utime), system = seconds(launch->usage.ru_stime);
    add(run, "elapsed", "s", launch->elapsed);
    add(run, "cpu_time", "s", user + system);
    add(run, "user_time", "s", user);
    add(run, "system_time", "s", system);
    return result;
}

static int collect_memory(struct launch *launch, struct run_figures *run, struct js_error *error)
{
    int result = run_to_end(launch, error);
    add(run, "memory_peak", "B", 1024 * (double)launch->usage.ru_maxrss);
    add(run, "minor_faults", "", (double)launch->usage.ru_minflt);
    add(run, "major_faults", "", (double)launch->usage.ru_majflt);
    return result;
}

/* User mode only, also for root, so that everybody's results can be compared. */
static int open_event(size_t event, pid_t pid)
{
    struct perf_event_attr attr = {
        .type = events[event].type,
        .config = events[event].config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return perf_open(&attr, pid, -1);
}

static void read_event(int fd, struct run_figure *measured)
{
    struct {
        uint64_t count, enabled, running;
    } values;
    if (fd == -ENOENT || fd == -EOPNOTSUPP || fd == -ENODEV)
        set_unknown(measured, "this machine has no such counter");
    else if (fd == -EACCES || fd == -EPERM)
        set_unknown(measured, "counting is not permitted: see kernel.perf_event_paranoid");
    else if (fd < 0)
        set_unknown(measured, "cannot open the counter: %s", strerror(-fd));
    else if (read(fd, &values, sizeof values) != sizeof values)
        set_unknown(measured, "cannot read the counter");
    else if ((double)values.running <= LEAST_COVERAGE * (double)values.enabled)
        set_unknown(measured, "the counter ran for too little of the time");
    else
        measured->value =
            round((double)values.count * (double)values.enabled / (double)values.running);
}

static int collect_counters(struct launch *launch, struct run_figures *run, struct js_error *error)
{
    int fds[COUNT_OF(events)];
    for (size_t i = 0; i < COUNT_OF(events); i++)
        fds[i] = open_event(i, launch->pid);
    int result = run_to_end(launch, error);
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        read_event(fds[i], add(run, events[i].name, "", NAN));
        if (fds[i] >= 0)
            close(fds[i]);
    }
    add(run, "context_switches", "", (double)(launch->usage.ru_nvcsw + launch->usage.ru_nivcsw));
    return result;
}

static int collect_profile(struct launch *launch, unsigned frequency, struct run_figures *run,
                           struct js_error *error)
{
    struct profiler *profiler = NULL;
    struct profile profile = {0};
    int result =
        profiler_open(&profiler, &(struct profile_options){.frequency = frequency}, true, error);
    if (result >= 0)
        result =
            profiler_attach(profiler, &(struct target_thread){launch->pid, launch->pid}, 1, error);
    if (result >= 0)
        launch_release(launch);
    while (result >= 0) {
        int milliseconds, fd = profiler_fd(profiler, &milliseconds);
        if (!launch_wait(launch, fd, milliseconds))
            break;
        result = profiler_drain(profiler, error);
    }
    int ended = launch_end(launch, result < 0 ? NULL : error);
    if (result >= 0)
        result = ended ? ended : profiler_finish(profiler, &profile, error);
    if (profiler)
        profiler_close(profiler);

    add(run, "samples", "", (double)profile.stacks.total);
    add(run, "lost_samples", "", (double)profile.lost);
    run->seconds_per_sample = profile.seconds_per_sample;
    run->stacks = profile.stacks;
    profile.stacks = (struct stacks){0};
    profile_free(&profile);
    return result < 0 ? result : 0;
}

int collect(enum collector collector, char *const *words, double timeout, unsigned frequency,
            struct run_figures *run, struct js_error *error)
{
    static int (*const collectors[])(struct launch *, struct run_figures *,
                                     struct js_error *) = {[COLLECT_TIME] = collect_time,
                                                           [COLLECT_COUNTERS] = collect_counters,
                                                           [COLLECT_MEMORY] = collect_memory};
    struct launch launch;
    *run = (struct run_figures){0};
    int result = launch_hold(&launch, words, timeout, error);
    if (!result)
        result = collector == COLLECT_PROFILE ? collect_profile(&launch, frequency, run, error)
                                              : collectors[collector](&launch, run, error);
    run->cpu_time = seconds(launch.usage.ru_utime) + seconds(launch.usage.ru_stime);
    run->interruption = launch.interruption;
    return result;
}
