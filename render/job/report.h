/* A run and its summary, in each format. */
#ifndef RENDER_JOB_REPORT_H
#define RENDER_JOB_REPORT_H

#include "render/format/json.h"
#include "render/format/screen.h"
#include "render/format/table.h"

/* Summarizes the run and prints its report. Problems in its files go to standard error.
 * `first` says that no report has been printed yet. Returns an exit status. */
int run_report(FILE *out, enum format format, struct js_run *run, bool first);

void run_report_text(FILE *out, const struct js_run *run, const struct js_summary *summary);

/* Its parts that show metrics. */
void run_report_text_bars(struct screen *screen, const struct js_run *run,
                          const struct js_summary *summary);
void run_report_text_metrics(struct screen *screen, const struct js_summary *summary);
void run_report_text_outliers(struct screen *screen, const struct js_run *run,
                              const struct js_summary *summary);

/* These write members of an object that is open. */
void run_report_json_identity(struct json *json, const struct js_run *run);
void run_report_json_metric(struct json *json, const struct js_metric *metric);
void run_report_json_summary(struct json *json, const struct js_run *run,
                             const struct js_summary *summary);
/* The summary without its marks. */
void run_report_json_figures(struct json *json, const struct js_run *run,
                             const struct js_summary *summary, size_t most_problems);

/* The run's hosts, separated by commas, or NULL if memory ran out. The caller frees it. */
char *run_host_list(const struct js_run *run, size_t most);

#endif
