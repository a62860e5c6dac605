/* A run and its summary, in each format. */
#ifndef RENDER_JOB_REPORT_H
#define RENDER_JOB_REPORT_H

#include "render/format/json.h"
#include "render/format/screen.h"
#include "render/format/table.h"
#include "render/job/facts.h"

/* Summarizes the run and writes its report. `first` says that `out` holds no report yet. */
int job_write(FILE *out, enum format format, struct js_run *run, bool first,
              const struct messages *messages, struct js_error *error);

void job_write_text(FILE *out, const struct js_run *run, const struct js_summary *summary);

/* Its parts that show metrics. */
void job_text_bars(struct screen *screen, const struct js_run *run,
                   const struct js_summary *summary);
void job_text_metrics(struct screen *screen, const struct js_summary *summary);
void job_text_outliers(struct screen *screen, const struct js_run *run,
                       const struct js_summary *summary);

/* These write members of an object that is open. */
void job_json_identity(struct json *json, const struct js_run *run);
void job_json_metric(struct json *json, const struct js_metric *metric);
void job_json_summary(struct json *json, const struct js_run *run,
                      const struct js_summary *summary);
/* The summary without its marks. */
void job_json_figures(struct json *json, const struct js_run *run, const struct js_summary *summary,
                      size_t most_problems);

#endif
