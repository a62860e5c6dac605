/* What `jobstats gputrace` prints and writes. Functions that fail give -errno. */
#ifndef PROBES_GPUTRACE_REPORT_H
#define PROBES_GPUTRACE_REPORT_H

#include "base/file.h"
#include "probes/gputrace/busy.h"
#include "probes/gputrace/tables.h"
#include "probes/stacks/short_name.h"
#include "render/format/messages.h"
#include "render/format/output.h"
#include "render/format/table.h"

struct gputrace {
    struct gpu_trace trace;
    struct bytes system; /* the text of X.sysinfo.txt */
    const struct messages *messages;
    bool with_database; /* rocprof then quotes more of the dispatch CSV, and adds a column */
    bool full_names;
};

/* Reads and links the paths, which end with NULL, and warns of their problems. */
int gputrace_read(struct gputrace *job, char *const *paths, struct js_error *error);

void gputrace_print_totals(FILE *out, enum format format, const struct gputrace *job);
void gputrace_print_gpus(FILE *out, enum format format, const struct gpu_busy *busy);
void gputrace_print_gaps(FILE *out, enum format format, const struct gputrace *job,
                         const struct gpu_busy *busy);

/* In text, shortened unless the job says otherwise. */
struct cell gputrace_name_cell(const struct gputrace *job, enum format format, uint32_t text,
                               struct short_name *room);

/* `kind` is for statistics. */
typedef int gputrace_write_fn(struct gputrace *job, const struct output *file, enum gpu_kind kind,
                              struct js_error *error);

gputrace_write_fn gputrace_write_dispatches, gputrace_write_totals, gputrace_write_database,
    gputrace_write_chrome, gputrace_write_system;

/* From `path`, which may be NULL; else from the input, rocminfo, or what little is known. */
int gputrace_find_system(struct gputrace *job, const char *path, struct js_error *error);

static inline void gputrace_show_row(struct gputrace *job, const struct output *file,
                                     const struct gpu_table *table, size_t row)
{
    if (row % 4096 == 0)
        messages_progress(job->messages, "writing %s, %zu%%, to %s", table->name,
                          row * 100 / table->n_rows, file->name);
}

#endif
