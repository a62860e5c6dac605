#include "base/permissions.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

struct permissions permissions_of_mode(mode_t mode)
{
    return (struct permissions){OWNER_AS_CREATED, GROUP_AS_CREATED, mode, NULL};
}

/* A folder need only be searchable for its files to be read. */
void permissions_limit(struct permissions *permissions, mode_t mode, gid_t group)
{
    mode_t allowed = S_ISDIR(mode) ? mode << 2 : mode;
    if (!(allowed & S_IROTH))
        permissions->mode &=
            (allowed & S_IRGRP) && group == permissions->group ? S_IRWXU | S_IRWXG : S_IRWXU;
}

struct permissions permissions_of_copy(const struct stat *status, const char *path, const char *top)
{
    struct permissions permissions = {status->st_uid, status->st_gid, status->st_mode & 0666, NULL};
    const char *slash = top ? path + strlen(top) - text_ends(top, "/") : "";
    for (; (slash = strchr(slash, '/')); slash++) {
        char folder[PATH_MAX];
        struct stat above;
        snprintf(folder, sizeof folder, "%.*s/", (int)(slash - path), path);
        if (stat(folder, &above) < 0)
            above = (struct stat){0};
        permissions_limit(&permissions, above.st_mode, above.st_gid);
    }
    return permissions;
}

static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash && *path;
}

bool permissions_for_folder(struct permissions *permissions, const char *folder,
                            struct arena *memory)
{
    *permissions = (struct permissions){OWNER_AS_CREATED, getegid(), 0644, NULL};
    if (!folder)
        return true;
    char path[PATH_MAX], real[PATH_MAX] = "/";
    snprintf(path, sizeof path, "%s", folder);
    while (!realpath(path, real) && go_up(path))
        continue;
    struct stat status;
    if (stat(real, &status) == 0 && status.st_mode & S_ISGID)
        permissions->group = status.st_gid;
    return (permissions->folder = arena_printf(memory, "%s/", real));
}

void permissions_limit_by_folders(struct permissions *permissions, const char *source)
{
    char real[PATH_MAX];
    struct stat status;
    if (!permissions->folder || !realpath(source, real))
        return;
    while (go_up(real) &&
           !(text_starts(permissions->folder, real) && permissions->folder[strlen(real)] == '/'))
        if (stat(real, &status) == 0)
            permissions_limit(permissions, status.st_mode, status.st_gid);
}

int permissions_apply(int fd, struct permissions permissions)
{
    struct stat now;
    if (fstat(fd, &now) < 0)
        return -errno;
    uid_t owner = permissions.owner == OWNER_AS_CREATED ? now.st_uid : permissions.owner;
    gid_t group = permissions.group == GROUP_AS_CREATED ? now.st_gid : permissions.group;
    mode_t mode = permissions.mode;
    bool has_both = (owner == now.st_uid && group == now.st_gid) || fchown(fd, owner, group) == 0;
    if (!has_both && group != now.st_gid && fchown(fd, OWNER_AS_CREATED, group) < 0)
        mode &= S_IRWXU | (mode & S_IRWXO) << 3 | S_IRWXO;
    return (now.st_mode & 07777) == mode || fchmod(fd, mode) == 0 ? 0 : -errno;
}

mode_t permissions_less_umask(mode_t mode)
{
    mode_t mask = umask(0);
    umask(mask);
    return mode & ~mask;
}
