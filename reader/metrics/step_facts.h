/* What rules know of a job's steps and ranks, and of a process that was killed. */
#ifndef READER_METRICS_STEP_FACTS_H
#define READER_METRICS_STEP_FACTS_H

#include "reader/metrics/judge.h"

/* What is worked out once for a job, since each of its steps may ask for it. */
struct step_cache {
    double *alone; /* [step]: the seconds in which no other step ran */
    struct {
        const struct formula *node;
        struct range sum;
    } sums[16];
    size_t n_sums;
};

/* Fills a zeroed cache. False if memory ran out. */
bool step_cache_make(struct step_cache *cache, const struct job_case *job, struct arena *memory);

/* The step with this name, or NULL. */
const struct work_item *step_named(const struct job_case *job, const char *name);

/* The first kill, unless another step is asked for. Its time is 0 if there is none. */
const struct work_kill *step_kill(const struct job_case *job);

/* Of the step or the rank that is being judged: NaN or "" if there is none. */
double step_fact(const struct job_case *job, enum fact fact);
const char *step_text(const struct job_case *job, enum fact fact);

struct range sum_of_steps(const struct job_case *job, const struct formula *node);
double median_of_other_ranks(const struct job_case *job, const struct formula *node);

#endif
