/* The spacings of a file section's samples, which show its interval and its gaps. */
#ifndef READER_RUNS_STEPS_H
#define READER_RUNS_STEPS_H

#include "reader/runs/scan.h"

struct step {
    struct instant from, to;
    bool from_mark, to_mark; /* the sample was taken for a mark, and not by the clock */
};

struct steps {
    ARRAY(struct step) list;
};

/* 0 if it cannot be told. */
int64_t steps_infer_interval(struct steps *steps);
void steps_report_gaps(struct steps *steps, int64_t interval, struct source *source);

#endif
