/* Files in the archive that is being written. No link below its own folder is followed. */
#ifndef READER_PACK_OUTPUT_H
#define READER_PACK_OUTPUT_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/file.h"
#include "record/record.h"

bool has_same_bytes(const struct bytes *a, const struct bytes *b);

/* Who may read a source, and so its copy. */
struct access {
    uid_t owner;
    gid_t group;
    mode_t mode;
};

/* The file's own, less what the folders from `top` down to it withhold. */
struct access access_of(const char *path, const struct stat *status, const char *top);

/* A name from a file, made fit to be a host's folder. */
void output_host_folder(const char *name, char out[REC_MAX_NAME + 1]);

/* Opens a relative path of folders, making what is missing. A descriptor, or -errno. */
int output_enter(int top, const char *folders);

/* Reads a plain file, after making sure that it is on disk if `sync`. 0 or -errno. */
int output_read(int folder, const char *name, bool sync, struct bytes *out);

/* Writes a file whole or not at all; it is on disk when this returns. It replaces a file that holds
 * `old`, or none if that is NULL. -EEXIST if anything else has the name, however lately it came. */
int output_put(int folder, const char *name, const struct bytes *bytes, struct access access,
               const struct bytes *old);

#endif
