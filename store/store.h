/* A place that holds named files: a folder, an HTTP(S) or WebDAV server, or an S3 bucket.
 *
 * A name is relative to the store, as "n01/1700000000.jsp" is. Names with an empty, "." or ".."
 * part or a control character are refused, and never listed. Several threads may use a store.
 * No message holds a secret. Besides -ENOMEM and a file system's own, the failures are:
 *
 *     -ENOENT   there is no such file
 *     -ESTALE   the file is no longer the one that was listed or examined
 *     -EACCES   the server refused the credentials, or wants some
 *     -EAGAIN   no connection, a stall or a server error, even after the configured retries
 *     -EPROTO   an untrusted certificate, or an answer that makes no sense
 *     -ENOTSUP  the server lacks a feature; the message says what to enable
 *     -EINVAL   a bad location, name or setting
 */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "base/file.h"
#include "base/permissions.h"
#include "store/folder.h"
#include "store/settings.h"

enum {
    STORE_LONGEST_NAME = 1024
};

struct store;

/* `location` is a path, http(s)://HOST/PATH or s3://BUCKET/PREFIX. For a URL, [store] is read from
 * the file `config`; NULL means $JOBSTATS_CONFIG or the default. No server is contacted yet. */
int store_open(const char *location, const char *config, struct store **store,
               struct js_error *error);
void store_close(struct store *store);

bool store_is_url(const char *location);

/* The location with no secrets and no final slash, for messages and as its identity. */
const char *store_location(const struct store *store);

/* The same, of a location that is not open. Cuts what does not fit. Returns `out`. */
char *store_printable(char *out, size_t size, const char *location);

/* NULL for a folder. */
const struct store_settings *store_settings(const struct store *store);

enum store_depth {
    STORE_DEEP,   /* the files at any depth */
    STORE_SHALLOW /* the files of one folder; its folders go in listing->folders */
};

/* Adds the files whose names start with `prefix` ("", "n01/", "n01/17"), and sorts the listing.
 * Each `path` is a name. Names that start with a dot are left out. A folder that is not there is
 * empty. Part of an answer is a failure. Free the zeroed listing even then. */
int store_list(struct store *store, const char *prefix, enum store_depth depth,
               struct listing *listing, struct js_error *error);

/* A shallow listing of only the names that sort after `after`, a whole name that need not exist.
 * S3 sends no others, and a folder examines no others. */
int store_list_after(struct store *store, const char *prefix, const char *after,
                     struct listing *listing, struct js_error *error);

/* Fills in the size, the time and the version. file->path borrows `name`. On a server, "" is the
 * file at the location itself. */
int store_examine(struct store *store, const char *name, struct stored_file *file,
                  struct js_error *error);

struct store_range {
    const struct stored_file *file; /* from store_list or store_examine */
    uint64_t offset;
    size_t size;
    void *out;
};

/* Fills every range, from any number of files. From a server, neighbouring ranges come in one
 * request, and the requests run in parallel. A file that has only grown is no failure in a folder.
 */
int store_read(struct store *store, const struct store_range *ranges, size_t n_ranges,
               struct js_error *error);

/* A whole file, as it is now. -EFBIG if it is over `limit`. */
int store_get(struct store *store, const char *name, size_t limit, struct bytes *out,
              struct js_error *error);

/* Makes or replaces a file, whole or not at all, and the folders between it and the store's own.
 * In a folder it gets `mode`, and is on disk when this returns. S3 verifies its SHA-256. */
int store_put(struct store *store, const char *name, const void *data, size_t size, mode_t mode,
              struct js_error *error);

/* Hands data to a service below an http(s) location. With retries, it may arrive more than once. */
int store_post(struct store *store, const char *name, const void *data, size_t size,
               struct js_error *error);

/* A file that is already gone is no failure. */
int store_remove(struct store *store, const char *name, struct js_error *error);

/* As permissions_for_folder and permissions_limit, but a URL has no permissions, and a file that
 * could not be examined limits nothing. */
bool store_start_permissions(struct permissions *permissions, const char *location,
                             struct arena *memory);
void store_limit_permissions(struct permissions *permissions, const struct stored_file *source);

#endif
