/* What a report says of a host:NAME that it does not say of a job. */
#ifndef RENDER_JOB_HOST_H
#define RENDER_JOB_HOST_H

#include "render/format/json.h"
#include "render/format/screen.h"
#include "render/job/words.h"

static inline bool is_host(const struct js_run *run)
{
    return js_run_get_info(run)->subject == JS_SUBJECT_HOST;
}

/* The fact "since", "until" or "pruned_before" as a time, or 0. */
int64_t host_time(const struct js_run *run, const char *fact);

/* Where a job's time in the period ends: one that is running goes on to the node's last sample. */
int64_t host_job_end(const struct js_run *run, const struct js_host_job *job);

/* As job_notices. */
struct phrases host_notices(const struct js_run *run, const struct js_summary *summary);

void host_text_heading(struct screen *screen, const struct js_run *run,
                       const struct js_summary *summary);
void host_text_jobs(struct screen *screen, const struct js_run *run, bool verbose);

/* Writes members of an object that is open. */
void host_json(struct json *json, const struct js_run *run);

#endif
