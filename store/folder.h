/* An archive in a file system. */
#ifndef STORE_FOLDER_H
#define STORE_FOLDER_H

#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

struct stored_file {
    const char *path;
    const char *folder; /* the name of the host folder that it lies in, or NULL */
    uint64_t size;
    int64_t modified; /* nanoseconds since the epoch */
    uint64_t device, inode;
    int failure; /* an errno value if it could not be examined, or is a folder that cannot be read
                  */
};

struct listing {
    ARRAY(struct stored_file) files;
    struct arena memory;
};

/* Lists a file, a folder of hosts, or a folder that holds archive/, sorted by path. A file with
 * several names appears once. Free the zeroed listing even after a failure. */
int folder_list(const char *path, struct listing *listing, struct js_error *error);
void listing_free(struct listing *listing);

#endif
