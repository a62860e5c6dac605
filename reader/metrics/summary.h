/* reader/index/brief.c stores part of a summary, and makes one with no hosts and no history. */
#ifndef READER_METRICS_SUMMARY_H
#define READER_METRICS_SUMMARY_H

#include "base/names.h"
#include "reader/metrics/findings.h"

struct js_summary {
    struct js_run *run;
    struct js_metric *metrics;
    struct host_figures *hosts;
    double *host_values; /* [host][metric], in place of `hosts`; or NULL */
    double *latest;      /* [metric], of the latest whole sampling interval; or NULL */
    struct job_facts facts;
    struct js_history *history;
    struct findings findings;
    struct js_quality quality;
    ARRAY(struct js_type_quality) types;
    ARRAY(struct js_mark) marks;
    struct problems problems;
    struct names text; /* hosts say much the same, so their text is kept once */
    struct arena memory;
};

#endif
