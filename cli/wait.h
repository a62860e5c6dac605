/* Waiting for a job's last samples. */
#ifndef CLI_WAIT_H
#define CLI_WAIT_H

#include "jobstats.h"

/* Until the steady time `deadline`; false if that came first. A run that ended before
 * `ended_after` is an earlier one with the same id, and does not count. */
bool wait_for_job(struct js_archive *archive, const char *job, int64_t ended_after,
                  int64_t deadline);

static inline bool run_is_earlier(const struct js_run *run, int64_t ended_after)
{
    const struct js_run_info *info = js_run_get_info(run);
    return !info->running && info->end && info->end < ended_after;
}

#endif
