/* A job's steps, ranks and programs, in text and in JSON. */
#ifndef RENDER_JOB_STEPS_H
#define RENDER_JOB_STEPS_H

#include "jobstats.h"
#include "render/format/json.h"
#include "render/format/screen.h"

/* It says nothing of a job that is only a script with one program, unless it is verbose. */
void job_text_steps(struct screen *screen, const struct js_run *run,
                    const struct js_summary *summary, bool verbose);

/* -ENODATA for a step whose samples were pruned; else 0. */
int step_refuse_samples(const struct js_run *run, struct js_error *error);

/* Writes "steps", "ranks" and "programs" into an object that is open. */
void job_json_steps(struct json *json, const struct js_summary *summary);

#endif
