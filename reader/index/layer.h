/* A layer is one of the index's files: an SQLite database of items and runs that never changes.
 * An item that is replaced is only marked dead, in the manifest. */
#ifndef READER_INDEX_LAYER_H
#define READER_INDEX_LAYER_H

#include <sqlite3.h>

#include "base/array.h"
#include "base/file.h"
#include "reader/core/period.h"

enum item_kind {
    ITEM_JOB,           /* all that is known of one id, and its runs */
    ITEM_HOST,          /* the days on which a host has file sections */
    ITEM_HOST_DAY,      /* those that start on one */
    ITEM_FOLDER,        /* a folder's older files */
    ITEM_RESUME,        /* where the scan of a growing file stopped */
    ITEM_RUNNING,       /* what a host's running jobs have added up to */
    ITEM_JOB_IDS,       /* some of those in a file of accounting or summaries */
    ITEM_PROBLEM_FILES, /* the files that have problems */
    ITEM_NODES,         /* what each node is, and when it was sampled */
    N_ITEM_KINDS
};

enum layer_place {
    IN_MEMORY,
    IN_CACHE,  /* the user's own */
    IN_SHARED, /* the archive's, or the one that was asked for */
    N_PLACES
};

/* An item has a number, such as a job's id or a day, by which most layers can be passed over. */
struct item_range {
    size_t n_live;
    int64_t lowest, highest;
};

struct layer {
    uint64_t name, size;
    enum layer_place place;
    size_t n_items, n_dead, n_runs, n_metrics;
    uint64_t weight, dead_weight; /* bytes of items */
    uint8_t *dead;                /* a bit for each item, from 1; NULL while none is */
    struct item_range ranges[N_ITEM_KINDS];
    struct period times, watch; /* of its runs */
    int64_t first_with_files;   /* the time of its first run that has samples */
    bool has_changing;          /* items that will soon be replaced */
    bool wants_host_lists;

    struct bytes image;      /* while it is IN_MEMORY */
    struct layer_file *file; /* while it is open */
};

/* Fills all of `out` from the layer's stored bytes. 0, or -errno after noting the failure. */
typedef int layer_read_fn(void *context, struct layer_file *file, uint64_t offset, size_t size,
                          void *out);

/* What SQL's passes(WHAT, TEXT, MORE) gives. The texts may be NULL. */
typedef bool row_test_fn(void *context, int what, const char *text, const char *more);

enum {
    LAYER_STATEMENTS = 3
};

struct layer_file {
    sqlite3_vfs vfs; /* first: SQLite hands it back */
    sqlite3_vfs *usual;
    char vfs_name[40];
    struct layer *layer;
    sqlite3 *database;
    sqlite3_stmt *statements[LAYER_STATEMENTS]; /* which are finalized with it */
    bool is_new, has_large_cache;
    layer_read_fn *read;
    void *read_context;
    int fd;            /* for `read` to use; -1 until it does */
    struct bytes page; /* the latest, as it is stored */
    uint64_t page_number;
    struct bytes ahead; /* for `read` to use too */
    uint64_t ahead_offset;
    const struct applications *applications; /* for application(); set it after opening */
    row_test_fn *test;
    void *test_context;
};

/* Sets layer->file, even after a failure. A layer of size 0 is opened for writing, in memory.
 * Returns an SQLite code. Its SQL has live(ITEM), passes(), application(PROGRAM) and the collation
 * `version`. */
int layer_open(struct layer *layer, layer_read_fn *read, void *context);
void layer_close(struct layer *layer);
void layer_free(struct layer *layer); /* the pointer too */

/* Gives a connection the collation `version`, which is strverscmp's. */
int add_version_order(sqlite3 *database);

static inline bool layer_has_live(const struct layer *layer, int64_t item)
{
    return item > 0 && (uint64_t)item <= layer->n_items &&
           !(layer->dead && layer->dead[item / 8] >> item % 8 & 1);
}

#endif
