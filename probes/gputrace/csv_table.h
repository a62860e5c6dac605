/* A CSV file of rocprof, rocprofv3, rocprofiler-compute or nsys: its header, and its current row.
 */
#ifndef PROBES_GPUTRACE_CSV_TABLE_H
#define PROBES_GPUTRACE_CSV_TABLE_H

#include "probes/gputrace/parser.h"

/* What a column means. Their order, case and presence change between versions. */
enum role {
    ROLE_OTHER, /* in a table of dispatches, a counter */
    ROLE_PROPERTY,
    ROLE_PID,
    ROLE_TID,
    ROLE_DEVICE,
    ROLE_QUEUE,
    ROLE_STREAM,
    ROLE_CORRELATION,
    ROLE_GRID, /* three each: X, Y, Z */
    ROLE_GROUP = ROLE_GRID + 3,
    ROLE_BYTES = ROLE_GROUP + 3,
    ROLE_INDEX, /* from here on, not copied into a dispatch's columns */
    ROLE_TIMES,
    ROLE_BEGIN = ROLE_TIMES + TIME_BEGIN,
    ROLE_END = ROLE_TIMES + TIME_END,
    ROLE_DURATION = ROLE_TIMES + N_GPU_TIMES,
    ROLE_KIND,
    ROLE_KERNEL,
    ROLE_NAME,
    ROLE_FUNCTION,
    ROLE_DIRECTION,
    ROLE_COUNTER_NAME,
    ROLE_COUNTER_VALUE,
    ROLE_OPERATION,
    ROLE_RANGE,
    ROLE_CATEGORY,
    ROLE_SIZE,
    ROLE_CALLS,
    ROLE_API_CALLS,
    ROLE_TOTAL,
    ROLE_LEAST,
    ROLE_MOST,
    ROLE_NODE,
    ROLE_PRODUCT,
    N_ROLES
};

struct gpu_csv_column {
    const char *name; /* rocprof's, where it has one */
    enum role role;
};

/* As gpu_take_row. */
typedef int gpu_csv_row_fn(struct gpu_parser *parser, struct gpu_csv *csv);

struct gpu_csv {
    char separator;
    gpu_csv_row_fn *take;
    ARRAY(struct gpu_csv_column) columns;
    size_t places[N_ROLES]; /* a column's number + 1, or 0 */
    size_t name_place;
    ARRAY(const char *) cells;
    struct bytes text;
    uint64_t n_rows;
};

gpu_csv_row_fn gpu_csv_take_dispatch, gpu_csv_take_call, gpu_csv_take_copy, gpu_csv_take_nsys,
    gpu_csv_take_total, gpu_csv_take_agent;

/* NULL if the column is missing, or the cell has no value. */
const char *gpu_csv_cell(const struct gpu_csv *csv, enum role role);
const char *gpu_csv_cell_at(const struct gpu_csv *csv, size_t column);

#endif
