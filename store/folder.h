/* An archive in a file system. */
#ifndef STORE_FOLDER_H
#define STORE_FOLDER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

#define SUMMARIES_FOLDER "_summaries" /* which is no host */

struct stored_file {
    const char *path;
    const char *folder; /* the name of the host folder that it lies in, or NULL */
    uint64_t size;
    int64_t modified, changed; /* its contents, and anything of it; nanoseconds since the epoch */
    int64_t examined;          /* when this was found out */
    uint64_t device, inode;
    uint64_t version; /* a hash of a server's ETag, or 0 */
    uint32_t mode, group;
    int failure; /* an errno value if it could not be examined, or is a folder that cannot be read
                  */
};

struct listing {
    ARRAY(struct stored_file) files;
    ARRAY(struct stored_file) folders; /* that were read, as they were just before */
    struct arena memory;
};

/* Lists a file, a folder of hosts, or a folder that holds archive/, sorted by path. A file with
 * several names appears once. Free the zeroed listing even after a failure. */
int folder_list(const char *path, struct listing *listing, struct js_error *error);
void listing_free(struct listing *listing);

/* Keeps one name of each file, and sorts them. */
void listing_drop_second_names(struct listing *listing);

/* Puts the folder before each path. False if memory ran out. */
bool listing_prepend(struct listing *listing, const char *folder);

/* The file or folder as it is now. It borrows the path. */
struct stored_file stored_file_examine(const char *path);
struct stored_file stored_file_describe(const char *path, const struct stat *status);

bool folder_holds_archive(const char *path);

/* Whether a listing passes over this name. Beside archive/, it takes only tar files. */
bool folder_ignores(const char *name, bool tars_only);

int stored_file_order(const void *left, const void *right); /* by path, for qsort */

#endif
