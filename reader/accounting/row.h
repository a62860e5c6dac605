/* Every form of accounting is first put into sacct's columns, so that one piece of code knows what
 * the cells mean. */
#ifndef READER_ACCOUNTING_ROW_H
#define READER_ACCOUNTING_ROW_H

#include "base/calendar.h"
#include "reader/accounting/steps.h"

enum column {
    COLUMN_OTHER,
    COLUMN_OTHER_TEXT, /* unused too, but it may hold the delimiter */
    COLUMN_ID,
    COLUMN_RAW_ID,
    COLUMN_USER,
    COLUMN_UID,
    COLUMN_ACCOUNT,
    COLUMN_NAME,
    COLUMN_STATE,
    COLUMN_PARTITION,
    COLUMN_CLUSTER,
    COLUMN_EXIT_CODE,
    COLUMN_SUBMIT,
    COLUMN_START,
    COLUMN_END,
    COLUMN_ELAPSED,
    COLUMN_SUSPENDED,
    COLUMN_TIME_LIMIT,
    COLUMN_NODES,
    COLUMN_REQUESTED_NODES,
    COLUMN_CORES,
    COLUMN_REQUESTED_CORES,
    COLUMN_MEMORY,
    COLUMN_TRES,
    COLUMN_REQUESTED_TRES,
    COLUMN_HOSTS,
    COLUMN_TASKS,
    COLUMN_CPU_TIME,
    COLUMN_LARGEST_TASK,
    COLUMN_FIRST_HOST, /* all that Grid Engine tells */
    N_COLUMNS
};

/* For sacct's name in any letter case, with or without spaces and a %WIDTH. */
enum column column_named(const char *name);

struct row {
    const char *cells[N_COLUMNS]; /* NULL where the form has no such column */
    bool foreign_id;              /* the id is not one of Slurm's, and has been checked */
    bool no_step;                 /* so 7.0 is job 7 */
};

struct parsed_row {
    struct accounting_record record;
    bool is_step;                /* then the record has only the job's id */
    struct accounting_step step; /* its id is NULL if the step's row cannot be used */
    const char *first_host;
    const char *doubt; /* what had to be assumed, or NULL */
};

/* 0; -EINVAL for a bad row; -EDOM if a date needs an `order`; or -ENOMEM. */
int row_parse(const struct row *row, enum date_order order, const struct zone *zone,
              struct arena *memory, struct parsed_row *parsed, struct js_error *error);

#endif
