/* Makes runs of what samples and accounting say of one job, under all its ids. An id alone does
 * not say which is of which run: jobs are requeued, ids are reused, and clusters share them. */
#ifndef READER_RUNS_MATCH_H
#define READER_RUNS_MATCH_H

#include "reader/runs/accounting_runs.h"
#include "reader/runs/run_record.h"

/* For prologs, epilogs and clocks that are off. */
#define SLACK (120 * NS_PER_SECOND)

struct matching {
    const struct hosts *hosts;
    ARRAY(struct job_part *) parts;
    struct accounting_runs accounting; /* merged */
    struct run_records runs;           /* the result */
    struct arena *memory;
};

/* These are false if memory ran out. */

/* Makes the runs, in no order, and finds their files. */
bool runs_match(struct matching *matching);

/* Adds the problems of the files that bear on the run. */
bool run_find_problems(const struct hosts *hosts, struct run_record *run, struct arena *memory);

/* Adds those of accounting's hosts whose samples carry no job id. */
bool run_add_unlabelled_hosts(const struct hosts *hosts, struct run_record *run,
                              struct arena *memory);

/* By how much accounting that was written in one time zone and is read in another is off from
 * these times, give or take `slack`. 0 if it is not that. */
int64_t zone_shift(struct period period, const struct accounting_record *record, int64_t slack);

#endif
