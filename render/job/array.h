/* What the reports of an array, and of one of its tasks, have that a job's do not. */
#ifndef RENDER_JOB_ARRAY_H
#define RENDER_JOB_ARRAY_H

#include "render/job/report.h"

/* The parts of an array's text: how its tasks ended; their spread, and those that stand out. */
void array_text_counts(struct screen *screen, const struct js_run *run,
                       const struct js_summary *summary);
void array_text_figures(struct screen *screen, const struct js_summary *summary, bool verbose);

/* A few lines on the array, for the text of the task that has the array's own id. */
void array_text_briefly(struct screen *screen, const struct js_summary *summary);

/* These write members of an object that is open. */
void array_json(struct json *json, const struct js_summary *summary);
void array_json_metric(struct json *json, const struct js_metric *metric);

/* Adds rows to those of the metrics: "tasks", and NAME.min, NAME.median and NAME.max. */
void array_csv(struct table *table, const struct js_run *run, const struct js_summary *summary);

/* 0, unless it is an array: then -ENODATA, and the error says what to ask instead. */
int array_refuse_samples(struct js_run *run, struct js_error *error);

/* Whether the run is one task of an array. Its advice on what to ask for is then for it alone. */
bool job_is_task(const struct js_run *run);

/* The array of a task, and its summary. */
int task_find_array(struct js_archive *archive, const struct js_run *task, struct js_run **array,
                    struct js_summary **summary, struct js_error *error);

#endif
