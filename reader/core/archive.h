/* The handle. Each layer keeps its own part behind a pointer, and reader/api/archive.c makes all.
 */
#ifndef READER_CORE_ARCHIVE_H
#define READER_CORE_ARCHIVE_H

#include <stdatomic.h>

#include "jobstats.h"
#include "reader/core/service.h"
#include "record/catalog.h"

/* A type of the catalog, as the public header shows it. */
struct described_type {
    struct js_type type;
    struct js_key *keys;
};

/* Which runs a handle sees. A zeroed one sees all. */
struct view {
    const char *cluster;         /* or NULL for all */
    const char *user;            /* or NULL for a handle that has no viewer */
    const char *const *accounts; /* a cluster ("" for any) and an account in turn, then NULL */
    bool needs_proof;            /* only run_owner says whose a run is */
};

/* It does not change once it is open. */
struct js_archive {
    atomic_size_t references;
    void (*destroy)(struct js_archive *archive);
    struct js_archive *parent; /* if it was narrowed from that, which owns all but the view */
    struct js_archive *source; /* the handle that it was made from, whose view it may borrow */
    struct view view;
    int64_t deadline; /* by clock_steady; or 0 */
    size_t most_runs; /* in a list; or 0 */

    const char *path;               /* a URL has no secrets here */
    ARRAY(struct remote *) remotes; /* its own first, if it is a URL; then those of accounting */
    struct store *store;            /* NULL unless the path is a folder or the URL of one */
    bool holds_archive;             /* the path is the folder above archive/ */
    const struct service_calls *service; /* NULL unless the path is unix:PATH */
    size_t n_threads;
    bool threads_chosen; /* by the caller */
    const char *config, *config_dir, *index;
    const char *cluster; /* of the runs that name none, or NULL */
    struct {
        ARRAY(const char *) paths;
        const char *columns, *dates, *zone;
        bool ask_sacct;
        int sacct_timeout;                /* seconds */
        struct accounting_records *piped; /* what can be read only once */
    } accounting;
    struct catalog types, tacc_types;
    struct definitions *definitions;
    struct rules *rules;
    struct applications *applications;
    ARRAY(struct described_type) described;
    const struct allowed *allowed;

    /* These do change, and have their own locks. */
    struct schema_cache *schema_cache;
    struct chunk_cache *chunk_cache;
    struct rules_fingerprint *fingerprint;
    struct summary_queue *queue;
    struct slow_days *slow_days;

    struct arena memory;
};

struct js_archive *archive_ref(struct js_archive *archive);

bool archive_is_remote(const struct js_archive *archive);

/* Where a job was looked for, in a message. A viewer is not told the path. */
const char *archive_name(const struct js_archive *archive);

/* How many threads to use, where the work has so many shares that are each worth one. */
size_t archive_threads(const struct js_archive *archive, uint64_t shares);

/* A file's key is its path from the archive's, which may be spelt in many ways. A path that lies
 * elsewhere is returned as it is. */
const char *archive_key(const struct js_archive *archive, const char *path);
const char *archive_path(const struct js_archive *archive, const char *key, struct arena *memory);

/* Whether the view has the run with these facts, any of which may be NULL. */
bool view_shows(const struct view *view, const char *cluster, const char *user,
                const char *account);

/* -ETIME once a deadline, which may be 0 for none, has passed. */
int deadline_check(int64_t deadline, struct js_error *error);

/* -EPERM for a handle that has a viewer, or is on the service: `work` is about the whole archive.
 */
int archive_require_whole(const struct js_archive *archive, const char *work,
                          struct js_error *error);

#endif
