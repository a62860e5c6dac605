/* The index stores runs, and all that is needed to bring them up to date without reading anything
 * twice. It is a cache. docs/architecture.md gives its design.
 *
 * One of these serves one question, on one thread. Failures are sticky: after one, calls do nothing
 * and find nothing, so that callers need only look at the end. */
#ifndef READER_INDEX_INDEX_H
#define READER_INDEX_INDEX_H

#include "base/permissions.h"
#include "reader/index/coder.h"
#include "reader/index/manifest.h"
#include "reader/index/place.h"

/* An item, once it has been asked for. It lasts until the next index_write_layer. */
struct item {
    enum item_kind kind;
    const char *key;
    int64_t number;
    const uint8_t *data; /* NULL if there is none */
    size_t size;
    struct layer *layer; /* that has it, or NULL */
    int64_t id;
    size_t stored_size;
    bool is_changed;  /* so it goes into the next layer */
    bool is_changing; /* and will soon be replaced again */
    void *decoded;    /* for whoever asked for it */
};

/* A host's files changed there. "" is every host. */
struct changed_period {
    const char *host;
    struct period period;
};

struct index {
    struct js_archive *archive; /* which sees all */
    struct js_error failure;    /* the first; its code is 0 until then */
    struct js_error cause;      /* for calls whose result goes to index_note */
    int64_t now, deadline;      /* the second is the asking handle's */

    struct place places[N_PLACES];
    uint64_t found_ids[N_PLACES]; /* of the manifests there, when they were last read or written */
    struct manifest manifest;
    int64_t published; /* the `indexed` of the shared manifest that it rests on, or 0 */
    struct permissions permissions; /* in the shared place */
    bool publishes; /* if it may; else it keeps what it learns in the user's cache */
    bool is_changed, is_unsaveable;
    size_t n_open_layers;
    struct layer *latest_found;

    struct names keys;
    ARRAY(struct item *) items; /* one for each key */
    size_t n_changed_jobs;
    ARRAY(struct changed_period) changed_periods;
    struct arena memory; /* of those */

    struct source_files *sources;   /* NULL until they are needed */
    struct names *only_jobs;        /* or NULL; for one run with no index, which needs no layers */
    size_t n_files, n_read, n_gone; /* as in a js_indexing_info */
    bool has_other_changes;         /* besides those, that are worth saving */
    bool asks_again;                /* for what sacct has told already */
    bool keeps_no_answers;          /* of sacct in the archive, though it writes */
    struct problems *read_problems; /* or NULL; for those of the files that are read */
    struct arena lasting;
};

/* Runs `use` on an open index, and again if that was replaced meanwhile or proves damaged. */
int index_use(struct js_archive *archive, bool publishes, bool rebuilds,
              void (*use)(struct index *index, void *context), void *context, struct index **kept,
              struct js_error *error);
void index_close(struct index *index);

/* Returns whether `result` is no failure, and there has been none. Else index->cause says why. */
bool index_note(struct index *index, int result);
bool index_note_sql(struct index *index, int code);

bool index_note_coder(struct index *index, const struct coder *coder);

/* False also after an earlier failure, though the allocation or the push has then been made. */
static inline bool index_note_memory(struct index *index, bool good)
{
    return index_note(index, good ? 0 : error_no_memory(&index->cause)) && good;
}

static inline bool index_is_good(const struct index *index)
{
    return !index->failure.code;
}

/* The same, and it fails the index if its deadline has passed. */
static inline bool index_has_time(struct index *index)
{
    return index_note(index, deadline_check(index->deadline, &index->cause));
}

/* The layer's connection, or NULL. */
sqlite3 *index_open_layer(struct index *index, struct layer *layer);

/* Frees its cache of pages, after a statement that has read many. */
void index_release_layer(const struct layer *layer);

/* These are false after a failure; the second also after the last row. */
bool index_prepare(struct index *index, struct layer *layer, const char *sql,
                   sqlite3_stmt **statement);
bool index_step(struct index *index, sqlite3_stmt *rows);
const char *index_text(struct index *index, sqlite3_stmt *row, int column); /* or NULL */

/* Stores the layers that are in memory, and then a manifest. If they cannot be stored they stay,
 * and index->cause says why. Returns where they went. */
enum layer_place index_save(struct index *index);

/* ---- items.c ---- */

/* NULL only after a failure. */
struct item *index_item(struct index *index, enum item_kind kind, const char *name, int64_t number);

/* The same, but it is not remembered, and changes that are not in a layer yet are not seen. */
struct item index_fetch(struct index *index, enum item_kind kind, const char *name, int64_t number,
                        struct arena *memory);

/* Gives it new contents, or none for size 0. */
void item_set(struct index *index, struct item *item, const void *data, size_t size,
              bool is_changing);

/* The same from a coder that has been writing, whose bytes it frees. */
void item_set_coded(struct index *index, struct item *item, struct coder *coder, bool is_changing);
/* Starts a coder on a copy in `memory`. False if the state is empty. */
bool index_read_state(struct index *index, enum manifest_state state, struct coder *coder,
                      struct arena *memory);
void index_set_state(struct index *index, enum manifest_state state, struct coder *coder);

/* Puts the items that have changed in a new layer, and forgets all. */
void index_write_layer(struct index *index);

/* Joins small layers, and drops what is dead, among those that the place may change. */
void index_merge_layers(struct index *index, enum layer_place place);

#endif
