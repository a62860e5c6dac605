/* Files in the archive that is being written. No link below its own folder is followed. */
#ifndef READER_PACK_OUTPUT_H
#define READER_PACK_OUTPUT_H

#include <stdbool.h>

#include "base/file.h"
#include "base/permissions.h"
#include "record/record.h"

bool has_same_bytes(const struct bytes *a, const struct bytes *b);

/* A name from a file, made fit to be a host's folder. */
void output_host_folder(const char *name, char out[REC_MAX_NAME + 1]);

/* Reads a plain file, after making sure that it is on disk if `sync`. 0 or -errno. */
int output_read(int folder, const char *name, bool sync, struct bytes *out);

/* Writes a file whole or not at all; it is on disk when this returns. It replaces a file that holds
 * `old`, or none if that is NULL. -EEXIST if anything else has the name, however lately it came. */
int output_put(int folder, const char *name, const struct bytes *bytes,
               struct permissions permissions, const struct bytes *old);

#endif
