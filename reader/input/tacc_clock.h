/* Puts a TACC Stats file's records in order. They have wall time only, which may repeat, step
 * back, or hold a wrong digit. */
#ifndef READER_INPUT_TACC_CLOCK_H
#define READER_INPUT_TACC_CLOCK_H

#include "base/array.h"
#include "record/record.h"

struct tacc_record {
    int64_t time;
    const char *text; /* what follows its time line */
    size_t size;
};

struct tacc_clock {
    ARRAY(struct tacc_record) seen; /* since the header, with rising times */
    int64_t last;                   /* the time given to the last record that was used */
};

/* 1: use the record, at clock->last. 0: pass over it. Or -ENOMEM. `next_time` is -1 if unknown. */
int tacc_clock_place(struct tacc_clock *clock, struct tacc_record record, bool has_marks,
                     int64_t next_time, const struct rec_complaints *complaints, uint64_t line);

#endif
