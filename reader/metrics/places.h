/* Finds whether a rule holds for a job, and if so in which step, rank and node, and when. */
#ifndef READER_METRICS_PLACES_H
#define READER_METRICS_PLACES_H

#include "reader/metrics/judge.h"

struct place {
    struct job_case job;          /* with the step and the rank that the finding is worded for */
    double core_hours, gpu_hours; /* of all the steps that meet the rule; or NaN */
    const char *step, *rank, *host;
    int64_t time;
};

/* False if the rule does not hold. The text is borrowed from the job. */
bool place_find(const struct job_case *job, const struct rule *rule, struct place *place);

#endif
