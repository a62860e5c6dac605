/* How much of a job's time on a host was seen, and what that does to the host's signals. */
#ifndef READER_METRICS_COVERAGE_H
#define READER_METRICS_COVERAGE_H

#include "reader/metrics/holdings.h"
#include "reader/metrics/signals.h"

/* All times are seconds. */
struct coverage {
    double held;      /* from the job's start here to its end, or to now */
    double suspended; /* of that */
    double unseen;    /* of that too: before the first sample and after the last */
    double in_gaps;
    double share;     /* of the job's time: under 1 if it was resized, and had this host for less */
    bool may_be_less; /* `held` may be too long: a resized job's end on this host is unknown */
    bool is_cut;      /* the job went on for longer, and nothing says for how long */
    bool is_partial;  /* too much is unseen for the host to speak for the run */
};

/* `suspended` is what the host recorded, or NaN. `first_memory` is the job's in its first sample.
 */
struct coverage coverage_read(const struct js_run *run, const struct job_facts *facts,
                              const struct timeline *timeline, double suspended,
                              double first_memory);

/* Makes a known reading true of the job's whole time, if only as a bound. */
void coverage_apply(const struct coverage *coverage, const struct signal *signal, bool is_shared,
                    struct signal_reading *reading);

#endif
