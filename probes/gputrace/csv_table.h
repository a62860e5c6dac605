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
    ROLE_CALLS,
    ROLE_TOTAL,
    ROLE_LEAST,
    ROLE_MOST,
    ROLE_NODE,
    ROLE_PRODUCT,
    N_ROLES
};

struct sheet_column {
    const char *name; /* rocprof's, where it has one */
    enum role role;
};

/* As gpu_take_row. */
typedef int sheet_row_fn(struct gpu_reading *reading, struct gpu_sheet *sheet);

struct gpu_sheet {
    char separator;
    sheet_row_fn *take;
    ARRAY(struct sheet_column) columns;
    size_t places[N_ROLES]; /* a column's number + 1, or 0 */
    size_t name_place;
    ARRAY(char *) cells;
    struct bytes text;
    uint64_t n_rows;
};

sheet_row_fn sheet_take_dispatch, sheet_take_call, sheet_take_copy, sheet_take_nsys,
    sheet_take_total, sheet_take_agent;

/* NULL if the column is missing, or the cell has no value. */
const char *sheet_cell(const struct gpu_sheet *sheet, enum role role);
const char *sheet_cell_at(const struct gpu_sheet *sheet, size_t column);

#endif
