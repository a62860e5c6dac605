/* What each kind of store provides. Names have been checked; the rest is as in store.h. */
#ifndef STORE_BACKEND_H
#define STORE_BACKEND_H

#include "store/store.h"

enum {
    STORE_DEEPEST = 8,
    STORE_MOST_FILES = 20 * 1000 * 1000 /* with the folders, in one listing */
};

struct store_kind {
    /* It may leave out the names up to `after`, which is "" for all. */
    int (*list)(struct store *store, const char *prefix, const char *after, enum store_depth depth,
                struct listing *listing, struct js_error *error);
    int (*examine)(struct store *store, const char *name, struct stored_file *file,
                   struct js_error *error);
    int (*read)(struct store *store, const struct store_range *ranges, size_t n_ranges,
                struct js_error *error);
    int (*get)(struct store *store, const char *name, size_t limit, struct bytes *out,
               struct js_error *error);
    int (*put)(struct store *store, const char *name, const void *data, size_t size, mode_t mode,
               struct js_error *error);
    int (*remove)(struct store *store, const char *name, struct js_error *error);
};

struct store {
    const struct store_kind *kind;
    const char *location;
    struct server *server; /* NULL for a folder */
    struct arena memory;
};

extern const struct store_kind store_in_folder, store_on_web, store_in_s3;

/* Whether it stays inside the store. */
bool store_name_is_safe(const char *name);

/* Whether it is safe, and not hidden. */
bool store_name_is_listed(const char *name);

/* Adds a copy of a file, or of a folder if its mode says so, if its name is one to list.
 */
int listing_add(struct listing *listing, struct stored_file file, struct js_error *error);

#endif
