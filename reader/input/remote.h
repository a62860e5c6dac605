/* The files under one URL, read through the cache. A path is the URL without its secrets, then a
 * slash and the name. Threads may share a remote. */
#ifndef READER_INPUT_REMOTE_H
#define READER_INPUT_REMOTE_H

#include <pthread.h>

#include "base/names.h"
#include "store/cache.h"
#include "store/store.h"

struct remote {
    struct store *store;
    const char *path;
    bool holds_archive, is_file;
    struct cache cache;

    pthread_mutex_t lock; /* of the rest: what the listings said, which spares asking again */
    struct names paths;
    ARRAY(struct remembered_parts) files; /* one for each path */
    struct arena memory;
};

/* Asks the server what lies there. -ENOENT if nothing does. */
int remote_open(const char *url, const char *config, struct remote **remote,
                struct js_error *error);
void remote_close(struct remote *remote);

/* The name of a path that lies under it, or NULL. */
const char *remote_name(const struct remote *remote, const char *path);

/* As folder_list does, with no folders. */
int remote_list_archive(struct remote *remote, struct listing *listing, struct js_error *error);

/* Notes that the file at `path` is made of these; usually of itself. False without memory. */
bool remote_remember(struct remote *remote, const char *path, const struct stored_file *parts,
                     size_t n_parts);

/* How many parts it was last noted to have, or 0. They last as long as the remote. */
size_t remote_recall(struct remote *remote, const char *path, const struct stored_file **parts);

/* As store_read does, but the files have paths. */
int remote_read(struct remote *remote, const struct store_range *ranges, size_t n_ranges,
                struct js_error *error);

/* Makes a store's failure -EREMOTEIO, which nothing mistakes for a missing job or a bad file. */
int remote_failure(int result, struct js_error *error);

#endif
