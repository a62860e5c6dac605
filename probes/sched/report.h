/* What `jobstats sched` prints and writes. */
#ifndef PROBES_SCHED_REPORT_H
#define PROBES_SCHED_REPORT_H

#include "probes/sched/replay.h"
#include "render/format/json.h"
#include "render/format/messages.h"
#include "render/format/output.h"
#include "render/format/table.h"

struct sched_columns;

enum sched_table {
    TABLE_THREADS,
    TABLE_PROGRAMS,
    TABLE_CPUS,
    ALL_TABLES
};

/* Replays the log into a zeroed `replay`, and writes the files on the way. `columns` may be NULL,
 * and the trace's stream too. */
int sched_analyse(struct sched_log *log, struct sched_replay *replay, struct sched_columns *columns,
                  const struct output *trace, const struct messages *messages,
                  struct js_error *error);

void sched_print(FILE *out, const struct sched_replay *replay, enum format format,
                 enum sched_table table);
void sched_warn(const struct sched_replay *replay, const struct messages *messages);

enum {
    SCHED_COLUMNS = 7,
    SCHED_LAYOUT_FILES = 12
};

/* The names of the files that RecordSchedLog exports. */
extern const char *const sched_layout_files[SCHED_LAYOUT_FILES];

/* Writes those. `scratch` has a file with each of the SCHED_COLUMNS, and then an empty one. */
int sched_layout_write(FILE *const *scratch, size_t n_rows, const struct sched_log *log,
                       const struct output *outputs, struct js_error *error);

/* For one npz file, the files of that layout, or both; the other is NULL. The columns go to
 * temporary files first, since a zip holds one after another. */
int sched_columns_open(struct sched_columns **columns, const struct output *npz,
                       const struct output *layout, struct js_error *error);
int sched_columns_add(struct sched_columns *columns, const struct sched_replay *replay,
                      const struct sched_event *event, struct js_error *error);
int sched_columns_write(struct sched_columns *columns, const struct sched_replay *replay,
                        struct js_error *error);
void sched_columns_free(struct sched_columns *columns);

/* The trace for Perfetto. */
void sched_trace_start(struct json *json, const struct sched_log *log);
void sched_trace_span(struct json *json, const struct sched_log *log,
                      const struct sched_span *span);
void sched_trace_event(struct json *json, const struct sched_replay *replay,
                       const struct sched_event *event);
void sched_trace_finish(struct json *json, const struct sched_replay *replay);

/* The window, the doubt and each CPU's losses, as members of an object that is open. */
void sched_json_quality(struct json *json, const struct sched_replay *replay);

#endif
