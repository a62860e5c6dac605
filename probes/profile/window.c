#include <stdlib.h>

#include "probes/profile/profile.h"

#include "base/clock.h"

enum {
    FIRST_SCANS = 3, /* a thread that ended before we reached it may have left a child */
    LOOK_AGAIN_AFTER = 50000000,
    LOOK_AT_JOB_EVERY = 1000000000
};

/* Sets when to scan again: soon, for threads that were started while we attached their parents;
 * and for a job all along, since its new steps are children of the scheduler. */
static int attach_new(struct profiler *profiler, struct target *target, int scans,
                      int64_t *next_scan, struct js_error *error)
{
    struct target_threads threads = {0};
    int result = target_threads(target, &threads, error);
    if (!result)
        result = profiler_attach(profiler, threads.list.items, threads.list.count, error);
    free(threads.list.items);
    if ((result > 0 || scans < FIRST_SCANS) && !target->is_held)
        *next_scan = clock_monotonic() + LOOK_AGAIN_AFTER;
    else
        *next_scan = target->options.job ? clock_monotonic() + LOOK_AT_JOB_EVERY : INT64_MAX;
    return result < 0 ? result : 0;
}

static int sample_window(struct profiler *profiler, struct target *target, struct js_error *error)
{
    struct pollfd fds[2] = {{.events = POLLIN}};
    int64_t next_scan;
    int scans = 1, result = attach_new(profiler, target, scans, &next_scan, error);
    if (result < 0)
        return result;
    target_begin(target);
    while (!result) {
        int milliseconds;
        fds[0].fd = profiler_fd(profiler, &milliseconds);
        if (!target_wait(target, fds, 1, milliseconds))
            break;
        result = clock_monotonic() < next_scan
                     ? profiler_drain(profiler, error)
                     : attach_new(profiler, target, ++scans, &next_scan, error);
    }
    return result;
}

/* The profiler is opened first, so that one who may not profile need not wait to hear it. */
int profile_target(struct target *target, const struct profile_options *options,
                   struct profile *profile, struct js_error *error)
{
    struct profiler *profiler;
    *profile = (struct profile){0};
    int result =
        profiler_open(&profiler, options, target->is_held && !target->options.after, error);
    if (!result && target_await_window(target))
        result = sample_window(profiler, target, error);
    if (!result)
        result = target_failure(target, error);
    if (!result)
        result = profiler_finish(profiler, profile, error);
    profiler_close(profiler);
    return result;
}
