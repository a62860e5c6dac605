/* Files that appear whole or not at all: a hidden draft is written, and then renamed. Nothing here
 * allocates or follows a link at the file's name. `folder` is a descriptor, or AT_FDCWD if `name`
 * is a path and no sync is asked for. Functions give 0 or -errno. */
#ifndef BASE_ATOMIC_FILE_H
#define BASE_ATOMIC_FILE_H

#include <limits.h>

#include "base/permissions.h"

struct atomic_options {
    const char *draft;   /* how the draft's name starts */
    bool is_only_writer; /* the caller has locked the folder: `draft` is then the whole name, and
                            one that a killed writer left is removed */
    bool never_replaces; /* -EEXIST if the name is taken, however lately */
    bool syncs;          /* it is on disk, under its name, before success is reported */
    struct permissions permissions;
    const struct timespec *times; /* as for futimens, or NULL */
};

int atomic_file_write(int folder, const char *name, const void *data, size_t size,
                      const struct atomic_options *options);

/* The same in steps, for those who write by other means or check something before the rename. */
struct atomic_file {
    int folder, fd;
    const char *name; /* borrowed */
    struct atomic_options options;
    char draft[PATH_MAX]; /* beside `name`; "" if there is none */
};

/* The draft is the writer's alone until it is closed. Discard it after any result. */
int atomic_file_open(struct atomic_file *file, int folder, const char *name,
                     const struct atomic_options *options);

/* Sets the permissions and times, syncs, and closes `fd`. A caller who does that itself, as with
 * fclose, sets `fd` to -1 instead. */
int atomic_file_close(struct atomic_file *file);

int atomic_file_publish(struct atomic_file *file);

/* Removes the draft, unless it has been published. */
void atomic_file_discard(struct atomic_file *file);

#endif
