/* TACC Stats' daily tar files, plain or gzipped. Nothing is ever unpacked under its own name. */
#ifndef READER_INPUT_TAR_H
#define READER_INPUT_TAR_H

#include "reader/input/loader.h"
#include "record/record.h"

/* Whether the file starts as a tar file does, after gzip if need be. */
bool tar_recognise(const char *path);

/* Called with the member's bytes in loader->stored. Members count from 1. 0 or -errno. */
typedef int tar_member_fn(void *context, size_t number, const char *name, struct loader *loader);

/* The folder that a member lies in, in `out`; NULL if there is none. */
const char *tar_member_folder(const char *name, char out[REC_MAX_NAME + 1]);

enum {
    TAR_UNTRUSTED = 1
};

/* Passes on each regular member, and reports damage. Returns 0, -ENOMEM, take's failure, or
 * TAR_UNTRUSTED if the checksum at the end shows that the members may have been wrong. */
int tar_each(const char *path, struct loader *loader, tar_member_fn *take, void *context,
             struct problems *problems);

/* The same from an open file, which it closes. */
int tar_each_in(int fd, const char *path, struct loader *loader, tar_member_fn *take, void *context,
                struct problems *problems);

#endif
