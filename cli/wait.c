#include "cli/wait.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "render/job/facts.h"

#define SHORTEST_PAUSE (250 * NS_PER_MS)
#define LONGEST_PAUSE (10 * NS_PER_SECOND)

bool run_is_expected(const struct js_run *run, struct expected expected)
{
    const struct js_run_info *info = js_run_get_info(run);
    return info->subject == JS_SUBJECT_ARRAY
               ? info->n_tasks >= expected.n_tasks
               : info->running || !info->end || info->end >= expected.ended_after;
}

static bool awaits_a_task(struct js_archive *archive, const struct js_run_info *array)
{
    const char *const filter[] = {"array", strchr(array->job, ':') + 1, NULL};
    struct js_list *list = NULL;
    bool awaits = false;
    js_archive_list(archive, filter, &list, NULL);
    for (struct js_run *task; list && !awaits && js_list_next(list, &task, NULL) > 0;) {
        awaits = run_is_expected(task, (struct expected){.ended_after = array->start}) &&
                 !job_has_arrived(task);
        js_run_unref(task);
    }
    js_list_free(list);
    return awaits;
}

/* Finding a run reads only what is new in the archive. A failure other than "not found" is left
 * for the caller to meet again and report. */
static bool is_awaited(struct js_archive *archive, const char *job, struct expected expected)
{
    struct js_run *run = NULL;
    int result = js_archive_find(archive, job, &run, NULL);
    if (result < 0)
        return result == -ENOENT;
    const struct js_run_info *info = js_run_get_info(run);
    bool awaited =
        !run_is_expected(run, expected) ||
        (info->subject == JS_SUBJECT_ARRAY ? info->running || awaits_a_task(archive, info)
                                           : !job_has_arrived(run));
    js_run_unref(run);
    return awaited;
}

/* The pauses grow, because each look may ask sacct or a server. */
bool wait_for_job(struct js_archive *archive, const char *job, struct expected expected,
                  int64_t deadline)
{
    for (int64_t pause = SHORTEST_PAUSE; is_awaited(archive, job, expected);) {
        int64_t left = deadline - clock_steady();
        if (left <= 0)
            return false;
        struct timespec length = clock_timespec(pause < left ? pause : left);
        nanosleep(&length, NULL);
        pause = pause + pause / 2 < LONGEST_PAUSE ? pause + pause / 2 : LONGEST_PAUSE;
    }
    return true;
}
