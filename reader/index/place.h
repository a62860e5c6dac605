/* Where an index lies: a manifest NAME, and its layers in NAME.d/. docs/archive.md gives the
 * rules. */
#ifndef READER_INDEX_PLACE_H
#define READER_INDEX_PLACE_H

#include <limits.h>

#include "reader/core/archive.h"
#include "store/store.h"

struct place {
    struct store *store;   /* NULL if there is no such place */
    struct remote *remote; /* if it is on the archive's server, whose store that is */
    char name[NAME_MAX + 1];
    bool asked_for; /* so it may be any file, which must not be overwritten */
    bool is_writable;
};

struct layer_name {
    char text[NAME_MAX + 32];
};

/* Fill zeroed places. They fail only for want of memory. */
int place_open_shared(const struct js_archive *archive, struct place *place,
                      struct js_error *error);
int place_open_cache(const struct js_archive *archive, struct place *place, struct js_error *error);
bool place_open_on_server(const struct js_archive *archive, struct place *place); /* if it is */
void place_close(struct place *place);

/* Before its first manifest is written. */
void place_prepare(const struct js_archive *archive, const struct place *place, bool is_cache);

struct layer_name place_layer(const struct place *place, uint64_t name);

/* A path or URL. False if it does not fit. */
bool place_path(const struct place *place, const char *name, char path[PATH_MAX]);

/* Removes the files of a place in a folder that are older than `before`, and not to be kept. */
void place_sweep(const struct place *place, int64_t before,
                 bool (*keeps)(const void *context, uint64_t name), const void *context);

#endif
