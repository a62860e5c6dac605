/* A trace as rocprof's tables, for the CSV, the database and the arguments of the Chrome trace. */
#ifndef PROBES_GPUTRACE_TABLES_H
#define PROBES_GPUTRACE_TABLES_H

#include "probes/gputrace/trace.h"

struct gpu_value {
    enum {
        VALUE_ABSENT,
        VALUE_NUMBER,
        VALUE_TEXT,
        VALUE_WRITTEN /* as the input had it: mostly a number, but perhaps in hex */
    } kind;
    const char *text;
    uint64_t number;
};

struct gpu_field {
    const char *name;
    bool is_text;
    uint32_t source;
};

struct gpu_table {
    const struct gpu_trace *trace;
    enum gpu_kind kind;
    const char *name;
    size_t n_rows;
    ARRAY(struct gpu_field) fields;
    struct gpu_value *values; /* of the last row asked for */
    uint32_t *places;         /* of each column of the dispatches, among the fields */
};

/* False without memory. Either way, gpu_table_close releases it. */
bool gpu_table_open(struct gpu_table *table, const struct gpu_trace *trace, enum gpu_kind kind);
const struct gpu_value *gpu_table_row(struct gpu_table *table, size_t row);
void gpu_table_close(struct gpu_table *table);

#endif
