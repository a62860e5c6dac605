/* The spool and its hosts' folders, as the shipper sees them. The shipper may be root and the spool
 * someone else's, so nothing below the spool's own path is reached through a link. */
#ifndef SHIP_SPOOL_FOLDER_H
#define SHIP_SPOOL_FOLDER_H

#include <limits.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "record/spool_names.h"

struct folder {
    int fd;
    char path[PATH_MAX]; /* for messages */
    struct stat status;
};

/* `parent` is NULL for the spool itself. Close it after any result. */
int folder_open(struct folder *folder, const struct folder *parent, const char *name,
                struct js_error *error);
void folder_close(struct folder *folder);

/* Sets the message "FOLDER/NAME: what errno says", and returns -errno. */
int folder_failure(const struct folder *folder, const char *name, struct js_error *error);

/* Returns 0 to go on, or -errno to stop. */
typedef int folder_entry_fn(void *context, const char *name, const struct stat *status,
                            struct js_error *error);

int folder_each(const struct folder *folder, folder_entry_fn *take, void *context,
                struct js_error *error);

/* Opens a plain file with one name. What it creates is the folder's owner's. -1 and errno. */
int folder_open_file(const struct folder *folder, const char *name, int flags, struct stat *status);

int folder_read(const struct folder *folder, const char *name, size_t limit, struct bytes *bytes,
                struct js_error *error);

/* Returns a descriptor that holds the lock; -EWOULDBLOCK if another process has it. */
int folder_lock(const struct folder *folder, const char *name, struct js_error *error);

/* Makes or replaces a file, whole or not at all. With `like`, it takes that file's mode, owner and
 * times, replaces nothing, and is on disk when this returns. */
int folder_write(const struct folder *folder, const char *name, const void *data, size_t size,
                 const struct stat *like, struct js_error *error);

/* A whole file in memory that the kernel can take back, since the shipper's own is capped. */
struct mapped {
    const void *data;
    size_t size;
    struct stat status;
    int fd;
};

/* It holds the lock of record/spool_names.h: -EWOULDBLOCK if the daemon has that. Release it after
 * any result. */
int folder_map(const struct folder *folder, const char *name, struct mapped *file,
               struct js_error *error);
void mapped_release(struct mapped *file);

#endif
