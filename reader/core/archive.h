#ifndef READER_CORE_ARCHIVE_H
#define READER_CORE_ARCHIVE_H

#include <stdatomic.h>

#include "jobstats.h"
#include "reader/metrics/rules.h"
#include "reader/runs/ledger.h"
#include "record/catalog.h"

/* It does not change once it is open. */
struct js_archive {
    atomic_size_t references;
    const char *path;               /* a URL has no secrets here */
    ARRAY(struct remote *) remotes; /* its own first, if it is a URL; then those of accounting */
    struct store *store;            /* NULL unless the path is a folder or the URL of one */
    bool holds_archive;             /* the path is the folder above archive/ */
    size_t n_threads;
    bool threads_chosen; /* by the caller */
    const char *config, *config_dir, *index;
    struct {
        ARRAY(const char *) paths;
        const char *columns, *dates;
        bool ask_sacct;
        struct ledger piped; /* what can be read only once */
    } accounting;
    struct catalog types, tacc_types;
    struct definitions *definitions;
    struct rules *rules;
    struct shelf *shelf; /* this and the next do change; they have their own locks */
    struct schema_cache *schema_cache;
    struct chunk_cache *chunk_cache;
    ARRAY(struct described_type) described;
    struct arena memory;
};

struct js_archive *archive_ref(struct js_archive *archive);

bool archive_is_remote(const struct js_archive *archive);

/* How many threads to use, where the work has so many shares that are each worth one. */
size_t archive_threads(const struct js_archive *archive, uint64_t shares);

#endif
