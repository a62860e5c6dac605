/* The fields of a run by which lists are filtered and sorted, and conditions on them. */
#ifndef READER_RUNS_CONDITION_H
#define READER_RUNS_CONDITION_H

#include "reader/metrics/formula.h"
#include "reader/runs/outline.h"

struct subject {
    const struct outline *outline;
    const struct js_summary *summary; /* while it is NULL, metrics are unknown */
};

struct field_value {
    double number;    /* NaN if it is text, or unknown */
    const char *text; /* NULL if it is a number, or unknown */
};

/* A field's number, or -EINVAL. */
int field_find(const struct js_archive *archive, const char *name, struct js_error *error);
bool field_needs_summary(int field);
struct field_value field_value(int field, const struct subject *subject);

/* -1, 0 or 1, for values that are known. */
int field_value_order(struct field_value a, struct field_value b);
bool field_value_known(struct field_value value);

enum truth {
    TRUTH_NO,
    TRUTH_UNKNOWN,
    TRUTH_YES
};

/* Sets *needs_summary if it does. */
int condition_parse(const struct js_archive *archive, const char *text, struct arena *memory,
                    struct formula **condition, bool *needs_summary, struct js_error *error);
enum truth condition_test(const struct formula *condition, const struct subject *subject);

#endif
