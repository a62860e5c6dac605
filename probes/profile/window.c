#include <stdlib.h>

#include "probes/profile/profile.h"

enum {
    FIRST_LOOKS = 3, /* a thread that ended before we reached it may have left a child */
    LOOK_AGAIN_AFTER = 50000000,
    LOOK_AT_JOB_EVERY = 1000000000
};

/* Sets when to look again: soon, for threads that were started while we attached their parents;
 * and for a job all along, since its new steps are children of the scheduler. */
static int attach_new(struct profiler *profiler, struct target *target, int looks,
                      int64_t *next_look, struct js_error *error)
{
    struct target_threads threads = {0};
    int result = target_threads(target, &threads, error);
    if (!result)
        result = profiler_attach(profiler, threads.list.items, threads.list.count, error);
    free(threads.list.items);
    if ((result > 0 || looks < FIRST_LOOKS) && !target->is_held)
        *next_look = target_now() + LOOK_AGAIN_AFTER;
    else
        *next_look = target->options.job ? target_now() + LOOK_AT_JOB_EVERY : INT64_MAX;
    return result < 0 ? result : 0;
}

static int sample_window(struct profiler *profiler, struct target *target, struct js_error *error)
{
    struct pollfd fds[2] = {{.fd = profiler_fd(profiler), .events = POLLIN}};
    int64_t next_look;
    int looks = 1, result = attach_new(profiler, target, looks, &next_look, error);
    if (result < 0)
        return result;
    target_begin(target);
    while (!result && target_wait(target, fds, 1, PROFILE_DRAIN_MS))
        result = target_now() < next_look
                     ? profiler_drain(profiler, error)
                     : attach_new(profiler, target, ++looks, &next_look, error);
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
