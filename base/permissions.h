/* Who may read a file. One that is derived from others must not show more than they do. */
#ifndef BASE_PERMISSIONS_H
#define BASE_PERMISSIONS_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/arena.h"

#define OWNER_AS_CREATED ((uid_t)(-1))
#define GROUP_AS_CREATED ((gid_t)(-1))

struct permissions {
    uid_t owner;
    gid_t group;
    mode_t mode;
    const char *folder; /* of a derived file: the real path of where it will lie, or NULL */
};

/* This mode, with the owner and group that a new file gets anyway. */
struct permissions permissions_of_mode(mode_t mode);

/* For a copy: the file's own, less what the folders from `top` down to `path` withhold. Both may
 * be NULL for a copy in the same folder. */
struct permissions permissions_of_copy(const struct stat *status, const char *path,
                                       const char *top);

/* For a file that will be derived from others: readable by all, until its sources limit that.
 * `folder` need not exist yet, and is NULL where files have no permissions. False without memory.
 */
bool permissions_for_folder(struct permissions *permissions, const char *folder,
                            struct arena *memory);

/* Takes away what a source, a file or a folder of this mode and group, does not allow. */
void permissions_limit(struct permissions *permissions, mode_t mode, gid_t group);

/* The same for the folders above a source, except those that guard the derived file too. */
void permissions_limit_by_folders(struct permissions *permissions, const char *source);

/* Only root can give a file away. If it cannot have the group either, its group gets no more than
 * everyone does. 0 or -errno. */
int permissions_apply(int fd, struct permissions permissions);

/* `mode` less the umask. Not for the library: reading the umask changes it for a moment. */
mode_t permissions_less_umask(mode_t mode);

#endif
