/* The files that `jobstats gputrace` writes. Writers return 0, or an exit status after a message.
 */
#ifndef PROBES_GPUTRACE_REPORT_H
#define PROBES_GPUTRACE_REPORT_H

#include "base/file.h"
#include "cli/output_file.h"
#include "cli/progress.h"
#include "probes/gputrace/tables.h"

struct gputrace {
    struct gpu_trace trace;
    struct bytes system; /* the text of X.sysinfo.txt */
    struct progress progress;
    bool with_database; /* rocprof then quotes more of the dispatch CSV, and adds a column */
};

/* `kind` is for statistics. */
typedef int gputrace_write_fn(struct gputrace *job, const struct output_file *file,
                              enum gpu_kind kind);

gputrace_write_fn gputrace_write_dispatches, gputrace_write_totals, gputrace_write_database,
    gputrace_write_chrome, gputrace_write_system;

/* From `path`, which may be NULL; else from the input, rocminfo, or what little is known. */
int gputrace_find_system(struct gputrace *job, const char *path);

static inline void gputrace_show_row(struct gputrace *job, const struct output_file *file,
                                     const struct gpu_table *table, size_t row)
{
    if (row % 4096 == 0)
        progress_show(&job->progress, "writing %s, %zu%%, to %s", table->name,
                      row * 100 / table->n_rows, file->path);
}

#endif
