/* Goes through the runs that a command line chooses, with their summaries. */
#ifndef CLI_SURVEY_H
#define CLI_SURVEY_H

#include "cli/list_options.h"

/* `summary` is NULL, after a warning, if the run could not be read. To keep either, set the
 * pointer to NULL. Returns 0, or an exit status after a message. */
typedef int survey_fn(void *context, struct js_run **run, struct js_summary **summary);

struct survey {
    const char *const *overrides; /* as for cli_list_runs */
    bool is_recent;               /* so the summaries are js_run_summarize_recent's */
    survey_fn *take;
    void *context;
};

/* Shows its progress on a terminal. It goes on past a run that cannot be read, and then fails. */
int survey_runs(const struct invocation *invocation, struct js_archive *archive,
                const struct survey *survey);

/* The core-hours of the largest finding: they overlap, so they cannot be added. */
double survey_waste(const struct js_summary *summary);

/* A metric by name, or NaN. `summary` may be NULL. */
double survey_metric(const struct js_archive *archive, const struct js_summary *summary,
                     const char *name);

/* The findings' rules, separated by commas. Returns `out`. */
char *survey_rules(const struct js_summary *summary, char *out, size_t size);

/* The id as one would type it: JOB, or JOB@N if it has other runs. Returns `out`. */
char *survey_job_id(const struct js_run *run, char *out, size_t size);

#endif
