/* A run's series in files for other tools. A format is a file here, and a row in formats.c. */
#ifndef RENDER_EXPORT_EXPORT_H
#define RENDER_EXPORT_EXPORT_H

#include "base/error.h"
#include "render/format/messages.h"
#include "render/format/output.h"

struct export
{
    struct js_run *run;
    enum js_align align;
    const char *const *types; /* lists such as "cpu,mem", ending with NULL; with none, all types */
    struct output output;
    const struct messages *messages;
    size_t n_series, n_inexact; /* counted as they are written */
};

/* Returns 0, or -errno with *error set. The caller notices a failure of the stream itself. */
typedef int export_fn(struct export *export, struct js_error *error);

export_fn export_csv, export_js1, export_json, export_msgpack, export_npz, export_pickle,
    export_sqlite, export_tacc, export_trace;

struct export_format {
    const char *name;
    export_fn *write;
    const char *endings[5];
    bool is_text;
    bool keeps_own_times; /* unless an alignment is asked for */
};

enum {
    N_EXPORT_FORMATS = 9
};

extern const struct export_format export_formats[N_EXPORT_FORMATS];
extern const char *const export_alignments[]; /* the names of enum js_align, ending with NULL */

/* By a file's ending, or NULL. */
const struct export_format *export_format_of(const char *path);

/* Call it before a format. It warns of the run's problems, and fails if it has no samples. */
int export_check(const struct export *export, struct js_error *error);

/* One host's tables of the types that were asked for, in the order of their names. */
struct export_host {
    const struct js_host *host;
    const struct js_host_info *info;
    const int64_t *times;
    size_t n_times;
    const struct js_table *const *tables;
    size_t n_tables;
};

typedef int export_host_fn(void *context, const struct export_host *host, struct js_error *error);

/* Calls `take` for each host in order, holding a few in memory at a time. */
int export_each_host(struct export *export, export_host_fn *take, void *context,
                     struct js_error *error);

/* Writes all of a table's values or states, giving back their memory as it goes. A format that
 * goes by series calls js_table_release_pages itself. */
typedef void export_bytes_fn(void *to, const void *data, size_t size);
void export_write_paged(const struct js_table *table, const void *data, size_t size,
                        export_bytes_fn *write, void *to);

static inline const char *export_kind(const struct js_key *key)
{
    return key->kind == JS_COUNTER ? "counter" : "gauge";
}

static inline double export_seconds(int64_t nanoseconds)
{
    int64_t whole = nanoseconds / 1000000000;
    return (double)whole + (double)(nanoseconds % 1000000000) / 1e9;
}

#endif
