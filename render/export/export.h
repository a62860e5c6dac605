/* What the formats of `jobstats export` share. A format is a file export_NAME.c, and a row in the
 * table of cmd_export.c. */
#ifndef RENDER_EXPORT_EXPORT_H
#define RENDER_EXPORT_EXPORT_H

#include "base/error.h"
#include "cli/cli.h"
#include "cli/output_file.h"

struct export
{
    const struct invocation *invocation;
    struct js_run *run;
    enum js_align align;
    const char *align_name;
    const char *path;        /* from -o; NULL for standard output */
    struct output_file file; /* open, unless the format makes a folder */
    size_t n_series, n_inexact;
};

/* Returns 0, or -errno with *error set. The caller notices a failure of the stream itself. */
typedef int export_fn(struct export *export, struct js_error *error);

export_fn export_csv, export_json, export_msgpack, export_npz, export_pickle, export_sqlite,
    export_tacc, export_trace;

/* Writes one run, whole or not at all. 0, or an exit status after a message. */
int export_write_run(struct export *export, export_fn *write, bool makes_folder);

/* Writes the pickles of the runs that the command line chooses, likewise. */
int export_nightly(const struct export *export, struct js_archive *archive, const char *folder);

/* Whether export_tacc would write a folder to this path, and not a tar file. */
bool export_tacc_makes_folder(const char *path);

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
void export_pour(const struct js_table *table, const void *data, size_t size,
                 export_bytes_fn *write, void *to);

/* The names of the facts that are exported, ending with NULL. */
extern const char *const export_facts[];

static inline const char *export_kind(const struct js_key *key)
{
    return key->kind == JS_COUNTER ? "counter" : "gauge";
}

static inline double export_seconds(int64_t nanoseconds)
{
    int64_t whole = nanoseconds / 1000000000;
    return (double)whole + (double)(nanoseconds % 1000000000) / 1e9;
}

/* In any letter case. */
bool export_has_ending(const char *path, const char *ending);

#endif
