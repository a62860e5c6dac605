/* What a job's text and its page both say, so that they say it alike. */
#ifndef RENDER_JOB_WORDS_H
#define RENDER_JOB_WORDS_H

#include "base/quantity.h"
#include "jobstats.h"

enum {
    MOST_PHRASES = 16
};

/* What does not fit is cut off. */
struct phrases {
    size_t count;
    char text[MOST_PHRASES][512];
};

/* Sentences for the top of a report, on what the data does not cover. */
struct phrases job_notices(const struct js_run *run, const struct js_summary *summary);
/* Whether they say that the data ends early. */
bool job_ends_early(const struct js_run *run, const struct js_quality *quality);
/* Whether noticeably less time was recorded than the job ran for. */
bool falls_short(int64_t recorded, int64_t elapsed);

/* Short remarks on the samples, and sentences for experts on what was done to the counters. */
struct phrases job_data_remarks(const struct js_run *run, const struct js_summary *summary);
struct phrases job_counter_remarks(const struct js_summary *summary);

/* The options that the advice changes, each once: "--mem=60M". */
struct phrases job_sbatch_options(const struct js_summary *summary);
/* What to know before putting them in a script: one phrase, which may be empty. */
struct phrases job_sbatch_caution(const struct phrases *options);

/* "12 core-hours and 3.0 GPU-hours". Empty if there are none, or if its cause counts them. */
struct spelt finding_stake(const struct js_finding *finding);
bool finding_follows(const struct js_finding *finding, const struct js_finding *cause);

/* "at least ", "at most ", "about " or "". */
const char *bound_qualifier(enum js_bound bound);

enum request {
    REQUEST_CPU,
    REQUEST_GPU,
    REQUEST_MEMORY,
    REQUEST_TIME,
    N_REQUESTS
};

/* How much a job used of something that it held. */
struct request_use {
    const char *label;
    double share;       /* NaN if it is not known, and then the rest is empty */
    bool ran_out;       /* the job was killed at this limit */
    struct spelt held;  /* "8 cores" */
    char text[256];     /* "at least 19.8% of 8 cores" */
    struct spelt aside; /* or empty */
};

struct request_use job_request_use(const struct js_run *run, const struct js_summary *summary,
                                   enum request request);

#endif
