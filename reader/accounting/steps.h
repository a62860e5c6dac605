/* A job's steps, as its record's fact "steps" holds them. docs/formats.md gives the form. */
#ifndef READER_ACCOUNTING_STEPS_H
#define READER_ACCOUNTING_STEPS_H

#include "reader/accounting/accounting.h"

/* What is not known is NULL, 0 for a time, or NaN. */
struct accounting_step {
    const char *id; /* "0" or "batch" */
    const char *name, *state, *exit_code;
    int64_t start, end;
    double nodes, tasks, cpus, cpu_seconds;
    double largest_task; /* MaxRSS, in bytes */
};

struct step_line {
    char *text;
    double weight; /* when there are too many, the lightest go */
};

/* A record that waits for its steps, which follow it. A zeroed one has none. */
struct pending_job {
    struct accounting_record record;
    ARRAY(struct step_line) lines;
    struct arena memory;
};

/* These give false if memory ran out. The last puts the steps in the record. */
bool pending_job_start(struct pending_job *job, const struct accounting_record *record);
bool pending_job_add(struct pending_job *job, const struct accounting_step *step);
bool pending_job_finish(struct pending_job *job);

void pending_job_clear(struct pending_job *job); /* keeps some memory, for the next */
void pending_job_free(struct pending_job *job);

/* Takes the next step out of a copy of the fact, which it cuts up. False after the last. */
bool accounting_step_next(char **rest, struct accounting_step *step);

/* The fact of a record for which sacct was not asked about steps. It has none. */
#define STEPS_NOT_ASKED "\n"
bool steps_were_not_asked(const struct accounting_record *record);

bool step_state_is_failure(const char *state);

#endif
