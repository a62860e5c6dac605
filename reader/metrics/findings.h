/* Applies the rules to a run, and words what they find. */
#ifndef READER_METRICS_FINDINGS_H
#define READER_METRICS_FINDINGS_H

#include "reader/metrics/judge.h"

struct finding {
    struct js_finding public;
    const struct rule *rule;
    struct js_evidence *evidence;
    bool is_of_step; /* or of a rank */
};

struct findings {
    ARRAY(struct finding) list; /* in the order of js_summary_finding */
    struct arena memory;
};

/* Fills zeroed findings, which borrow from the run. False if memory ran out. */
bool findings_make(struct findings *findings, const struct job_case *job);
/* The same, with those of `all` that name the step. They borrow from `all`. */
bool findings_of_step(struct findings *findings, const struct findings *all, const char *step);

/* Whether its advice is to ask for less, which holds only for a run that is like this one. */
bool finding_asks_for_less(const struct js_finding *finding);

/* Takes such advice out, for one task of an array. False if memory ran out. */
bool findings_spare_other_tasks(struct findings *findings);

void findings_free(struct findings *findings);

#endif
