/* What GPU profilers recorded of one run, in memory. Fill a zeroed trace with gpu_read_path, then
 * call gpu_finish once. docs/gputrace.md lists the formats. */
#ifndef PROBES_GPUTRACE_TRACE_H
#define PROBES_GPUTRACE_TRACE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/lookup.h"
#include "base/names.h"

#define GPU_NO_ID UINT32_MAX /* for a pid, tid, device or queue */

enum {
    GPU_MAX_LINE = 4 << 20,
    GPU_MAX_COLUMNS = 16384,
    GPU_MAX_COLUMN_NAME = 255,
    GPU_MAX_LINES = 2000000000, /* so that 32 bits can number anything */
    GPU_MAX_DEPTH = 8
};

/* The "processes" of rocprof's Chrome trace. */
enum gpu_section {
    SECTION_RANGES,
    SECTION_COPIES,
    SECTION_HIP,
    SECTION_HSA,
    SECTION_FIRST_GPU = 6,
    SECTION_FIRST_BARRIERS = 518,
    SECTION_END = 1030
};

enum gpu_kind {
    GPU_OP, /* a kernel or a barrier */
    GPU_COPY,
    GPU_HIP,
    GPU_HSA,
    GPU_RANGE,
    GPU_DISPATCH, /* these are not events, but have a table of their own */
    GPU_N_KINDS
};

/* Texts are numbers for gpu_text; 0 is the empty text. */
struct gpu_event {
    uint64_t begin, end;
    uint64_t index; /* the correlation id */
    uint64_t bytes; /* of a copy; 0 if unknown */
    uint32_t pid, tid, device, queue, stream, lane;
    uint32_t name;
    uint32_t detail; /* a call's arguments; the range in which an op was asked for */
    uint32_t kernel; /* that a call names */
    uint16_t section;
    bool index_is_guessed : 1;
    bool is_async_copy : 1; /* known only by its number */
    bool is_open : 1;       /* a range that never ended */
};

typedef ARRAY(struct gpu_event) gpu_events;

enum gpu_time {
    TIME_DISPATCH,
    TIME_BEGIN,
    TIME_END,
    TIME_COMPLETE,
    N_GPU_TIMES
};

/* A value is kept as it was written, so that no digit is lost. */
struct gpu_cell {
    struct gpu_cell *next;
    uint32_t column;
    char value[];
};

struct gpu_dispatch {
    uint64_t index, correlation, times[N_GPU_TIMES];
    uint32_t name, pid, tid, device, queue;
    uint32_t n_counters, serial;
    bool has_time[N_GPU_TIMES];
    struct gpu_cell *cells; /* of two for one column, the later in this list holds */
};

struct gpu_column {
    const char *name;
    bool is_counter;
    uint32_t last_record, repeats; /* to notice it twice in one record */
};

struct gpu_point {
    uint64_t time;
    uint32_t section, lane;
};

struct gpu_flow {
    struct gpu_point from, to;
};

/* One line of roctx, before beginnings and ends are paired. */
struct gpu_mark {
    uint64_t time, range;
    uint32_t pid, tid, text, operation, serial;
};

struct gpu_total {
    uint32_t name;
    uint64_t calls, timed_calls, total;
    uint64_t least, most; /* unknown if least > most */
};

struct gpu_totals {
    ARRAY(struct gpu_total) rows; /* the largest first */
    uint64_t total;
};

struct gpu_problem {
    const char *what; /* a plural, to follow the count */
    uint64_t count;
    const char *file; /* NULL if it concerns the whole trace */
    uint64_t first_line;
    const char *first_text;
};

struct gpu_fact {
    const char *name, *value;
};

struct gpu_trace {
    /* Set by the caller. */
    bool skips_arguments;
    void (*progress)(void *context, const char *file, uint64_t lines);
    void *context;

    gpu_events events[GPU_DISPATCH];
    ARRAY(struct gpu_dispatch) dispatches;
    ARRAY(struct gpu_column) columns;
    ARRAY(struct gpu_flow) flows;
    struct gpu_totals totals[GPU_N_KINDS];
    ARRAY(struct gpu_problem) problems;
    ARRAY(struct gpu_fact) facts;
    struct names files;
    const char *system_file; /* rocminfo's output, if a folder held it */
    uint64_t n_lines, n_records;
    uint64_t origin; /* the earliest time */
    bool has_origin;
    bool has_hsa_calls;      /* other than the ones made up for dispatches */
    bool has_large_integers; /* past the signed 64 bits of SQLite */
    uint32_t first_dispatch_lane;

    struct names texts, column_keys;
    struct arena memory;
    struct gpu_patterns *patterns; /* compiled for the first file */
    ARRAY(struct gpu_mark) marks;
    struct gpu_totals stated[GPU_N_KINDS]; /* from files of statistics */
    struct lookup identities, times_seen, rows_by_rank, rows_by_process, ordinals, streams;
    uint32_t n_streams, n_dispatch_records;
    bool out_of_memory; /* checked after each line, and each step of gpu_finish */
};

/* A file, "-", or a folder. -ENOTSUP for a form that is not read. */
int gpu_read_path(struct gpu_trace *trace, const char *path, struct js_error *error);

/* It closes the descriptor. If that is a plain file's, `name` must be its path. */
int gpu_read_descriptor(struct gpu_trace *trace, int fd, const char *name, struct js_error *error);

/* Takes the facts out of what rocminfo printed. */
int gpu_read_system(struct gpu_trace *trace, const char *text, struct js_error *error);

/* Pairs ranges, joins calls to their work, and sums by name. */
int gpu_finish(struct gpu_trace *trace, struct js_error *error);
void gpu_free(struct gpu_trace *trace);

static inline const char *gpu_text(const struct gpu_trace *trace, uint32_t text)
{
    return text ? trace->texts.list.items[text - 1] : "";
}

/* The dispatch as it is drawn. False if it has no times. */
bool gpu_dispatch_event(const struct gpu_trace *trace, const struct gpu_dispatch *dispatch,
                        struct gpu_event *event);

#endif
