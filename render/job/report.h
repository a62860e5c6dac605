/* A run and its summary, in each format. */
#ifndef RENDER_JOB_REPORT_H
#define RENDER_JOB_REPORT_H

#include "render/format/json.h"
#include "render/format/screen.h"
#include "render/format/table.h"
#include "render/job/command_cost.h"
#include "render/job/facts.h"

struct report_options {
    enum format format;
    bool follows_another; /* the stream holds a report already */
    bool verbose;         /* the text is for experts, and has no limit */
    bool wait_ran_out;    /* the caller gave up waiting for job_has_arrived */
    /* If it is set, the text of a task ends with its whole array, which job_write finds there. */
    struct js_archive *with_array_from;
    const struct command_cost *cost; /* of a command that was just run, or NULL */
};

/* Summarizes the run and writes its report. */
int job_write(FILE *out, struct js_run *run, const struct report_options *options,
              const struct messages *messages, struct js_error *error);

/* The same, in the lines of Slurm's seff. */
int job_write_seff(FILE *out, struct js_run *run, const struct report_options *options,
                   const struct messages *messages, struct js_error *error);

/* For another tool's format, which is of one job and cannot mark a figure as in doubt. It refuses
 * other subjects, and warns of such figures. */
int job_summarize_alone(struct js_run *run, const char *format, struct js_summary **summary,
                        const struct messages *messages, struct js_error *error);

/* A comparison may be NULL, here and below. */
void job_write_text(FILE *out, const struct js_run *run, const struct js_summary *summary,
                    const struct js_comparison *comparison, const struct report_options *options);

/* What follows it for the task that has its array's own id. */
void job_write_array_text(FILE *out, const struct js_run *array, const struct js_summary *summary);

/* Its parts that show metrics. */
void job_text_bars(struct screen *screen, const struct js_run *run,
                   const struct js_summary *summary);
void job_text_metrics(struct screen *screen, const struct js_summary *summary, bool verbose);
void job_text_outliers(struct screen *screen, const struct js_run *run,
                       const struct js_summary *summary, bool verbose);
void job_text_comparison(struct screen *screen, const struct js_comparison *comparison);

/* These write members of an object that is open. */
void job_json_identity(struct json *json, const struct js_run *run);
/* The same, with the program and the application that a summary knows of. That may be NULL. */
void job_json_heading(struct json *json, const struct js_run *run,
                      const struct js_summary *summary);
void job_json_metric(struct json *json, const struct js_metric *metric);
void job_json_summary(struct json *json, const struct js_run *run,
                      const struct js_summary *summary);
void job_json_comparison(struct json *json, const struct js_comparison *comparison);
/* The summary without its marks. */
void job_json_figures(struct json *json, const struct js_run *run, const struct js_summary *summary,
                      size_t most_problems);

#endif
