/* A run's summary. One that is read back from its stored form has no hosts and no history. */
#ifndef READER_METRICS_SUMMARY_H
#define READER_METRICS_SUMMARY_H

#include "base/names.h"
#include "reader/metrics/findings.h"
#include "reader/metrics/work.h"

struct array_figures {
    struct js_task_counts counts;
    ARRAY(struct js_spread) spreads;
    ARRAY(struct js_task) tasks;
};

struct js_summary {
    struct js_run *run;
    struct js_metric *metrics;
    struct host_figures *hosts;
    double *host_values; /* [host][metric], in place of `hosts`; or NULL */
    double *latest;      /* [metric], of the latest whole sampling interval; or NULL */
    struct job_facts facts;
    double gpu_seconds; /* that it held, by the scheduler or the samples; or NaN */
    struct js_history *history;
    struct job_work work;
    const char *served_application; /* as the service names its program */
    struct findings findings;
    struct js_summary *whole_job; /* of a step, whose findings are borrowed from it */
    struct js_quality quality;
    double memory_needed; /* a limit that would have been enough on every node; or NaN */
    struct array_figures array;
    ARRAY(struct js_type_quality) types;
    ARRAY(struct js_mark) marks;
    struct problems problems;
    struct names text; /* hosts say much the same, so their text is kept once */
    struct arena memory;
};

struct digest;

/* Add each host in turn, and then conclude. Free the summary after any failure of those two. */
int summary_new(struct js_run *run, const struct summary_plan *plan, struct js_summary **summary,
                struct js_error *error);
bool summary_add_host(struct js_summary *summary, size_t host, const struct digest *digest);
int summary_conclude(struct js_summary *summary, const struct summary_plan *plan,
                     struct js_error *error);

/* A step is judged as a part of its job. It takes over the job's summary, even if memory ran out.
 */
bool summary_take_findings(struct js_summary *step, struct js_summary *job);

#endif
