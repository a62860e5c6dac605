/* The fields of a run by which lists are filtered and sorted, and conditions on them. */
#ifndef READER_INDEX_CONDITION_H
#define READER_INDEX_CONDITION_H

#include "reader/core/archive.h"
#include "reader/metrics/formula.h"

/* Metrics are numbered after these. */
enum field {
    FIELD_JOB,
    FIELD_USER,
    FIELD_ACCOUNT,
    FIELD_PARTITION,
    FIELD_STATE,
    FIELD_CLUSTER,
    FIELD_HOST,
    FIELD_NAME,
    FIELD_EXIT_CODE,
    FIELD_PROGRAM,
    FIELD_APPLICATION,
    FIELD_RUN, /* from here on, numbers */
    FIELD_START,
    FIELD_END,
    FIELD_SUBMIT,
    FIELD_WAIT,
    FIELD_ELAPSED,
    FIELD_TIME_LIMIT,
    FIELD_NODES,
    FIELD_HOSTS,
    FIELD_CORES,
    FIELD_GPU_COUNT,
    FIELD_MEMORY_REQUEST,
    FIELD_FINDINGS,
    FIELD_WASTE,
    N_FIELDS
};

/* A field's number, or -EINVAL. */
int field_find(const struct js_archive *archive, const char *name, struct js_error *error);
bool field_needs_summary(int field);

/* Of one that is no metric. query.c gives the meaning of the parameters. */
const char *field_sql(enum field field);

int condition_parse(const struct js_archive *archive, const char *text, struct arena *memory,
                    struct formula **condition, bool *needs_summary, struct js_error *error);

/* Whether a row's run has ended well, as far as anything says. */
#define HAS_SUCCEEDED                                                                         \
    "(running_until <= :now AND ifnull(state = 'COMPLETED', ifnull(exit_code, '0') IN ('0', " \
    "'0:0')))"

/* Whether a row has figures that hold now. */
#define HAS_FIGURES "(rules IS :rules AND (summary_until IS NULL OR summary_until > :now))"

#endif
