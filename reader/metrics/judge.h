/* Evaluates rules' formulas. A figure is the range that the truth lies in, and a condition holds
 * only if it does all over its figures' ranges. */
#ifndef READER_METRICS_JUDGE_H
#define READER_METRICS_JUDGE_H

#include "reader/metrics/history.h"
#include "reader/metrics/rules.h"
#include "reader/metrics/work.h"

/* All that is known of a run. */
struct job_case {
    const struct js_run *run;
    const struct job_facts *facts;
    const struct js_quality *quality;
    const struct host_figures *hosts;
    const struct js_metric *metrics;
    const struct js_history *history;
    const struct job_work *work;
    const char *only_step; /* whose findings are wanted; NULL for the whole job's */

    /* While findings are made. */
    struct step_cache *steps;
    const struct work_item *step, *rank; /* that are being judged, or NULL */
    size_t n_steps_alike;                /* the others that meet the same rule */
};

struct range {
    double value; /* as measured; NaN if unknown */
    double low, high;
};

static inline enum js_bound range_bound(struct range range)
{
    return (range.high > range.value ? JS_LOWER_BOUND : 0) |
           (range.low < range.value ? JS_UPPER_BOUND : 0);
}

/* Ordered so that `and` is the least of two, and `or` the greatest. */
enum verdict {
    VERDICT_NO,
    VERDICT_UNKNOWN,
    VERDICT_YES
};

/* `host` is NULL for the whole job. */
struct range judge_figure(const struct job_case *job, const struct formula *node,
                          const struct host_figures *host);
enum verdict judge_condition(const struct job_case *job, const struct formula *node,
                             const struct host_figures *host);

/* The time that rules count from. The run must have a host. */
int64_t judge_start(const struct job_case *job);

/* NaN if it is not known. */
double judge_fact(const struct job_case *job, enum fact fact, const struct host_figures *host);

/* "" for a fact that is not known. */
const char *judge_text(const struct job_case *job, const struct formula *node);

#endif
