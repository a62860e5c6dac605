/* A file that is derived from others loses the read permissions that any of them lacks. */
#ifndef READER_CORE_EXPOSURE_H
#define READER_CORE_EXPOSURE_H

#include <sys/types.h>

#include "store/folder.h"

struct exposure {
    mode_t mode;
    gid_t group;        /* that the derived file will have */
    const char *folder; /* the real path of where it will lie; NULL if that has no permissions */
};

/* `folder`, which may not exist yet, is NULL or a URL where there are no permissions. False if
 * memory ran out. */
bool exposure_start(struct exposure *exposure, const char *folder, struct arena *memory);

void exposure_limit(struct exposure *exposure, const struct stored_file *file);

/* The same for the folders above a path, but for those that guard the derived file too. */
void exposure_limit_by_folders(struct exposure *exposure, const char *path);

#endif
