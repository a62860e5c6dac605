#include "reader/index/place.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "store/cache.h"

enum {
    UNUSED_FOR = 90 * 86400
};

#define SET_PATH(path, ...) ((size_t)snprintf(path, sizeof(path), __VA_ARGS__) < sizeof(path))

bool index_place_asked_for(const struct js_archive *archive, struct index_place *place)
{
    *place = (struct index_place){.asked_for = true};
    /* To SQLite, :memory: and file:x are not names of files. */
    return !text_equal(archive->index, "auto") &&
           SET_PATH(place->path, "%s%s", *archive->index == '/' ? "" : "./", archive->index);
}

static bool find_root(const struct js_archive *archive, char *root, struct stat *status)
{
    return archive->path && !archive_is_remote(archive) && realpath(archive->path, root) &&
           stat(root, status) == 0 && S_ISDIR(status->st_mode);
}

/* Only the archive's owner writes here, and root is no exception: it would be writing where
 * someone else can plant links. */
bool index_place_in_archive(const struct js_archive *archive, bool create,
                            struct index_place *place)
{
    char root[PATH_MAX], folder[PATH_MAX];
    struct stat status;
    if (!find_root(archive, root, &status) || !SET_PATH(folder, "%s/.jobstats", root))
        return false;
    *place = (struct index_place){.read_only =
                                      status.st_uid != geteuid() || !(status.st_mode & S_IWUSR)};
    if (create && place->read_only)
        return false;
    if (create && mkdir(folder, 0755) == 0 && chown(folder, (uid_t)-1, status.st_gid) == 0)
        chmod(folder, S_ISGID | 0755); /* for the group that may read the archive */
    return file_is_folder_of(folder, status.st_uid) &&
           SET_PATH(place->path, "%s/index.sqlite", folder) &&
           (create || access(place->path, R_OK) == 0);
}

/* Archives come and go, and nobody else will clear up after them. */
static void remove_unused_indexes(const char *path)
{
    DIR *folder = opendir(path);
    time_t long_ago = time(NULL) - UNUSED_FOR;
    struct stat status;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (text_starts(entry->d_name, "index-") && text_ends(entry->d_name, ".sqlite") &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < long_ago && status.st_atime < long_ago)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

bool index_place_in_cache(const struct js_archive *archive, struct index_place *place)
{
    char root[PATH_MAX], folder[PATH_MAX];
    struct stat status;
    *place = (struct index_place){0};
    bool has_root = archive_is_remote(archive) ? SET_PATH(root, "%s", archive->path)
                                               : find_root(archive, root, &status);
    if (!has_root || !cache_find_folder(folder) ||
        !SET_PATH(place->path, "%s/index-%016" PRIx64 ".sqlite", folder, names_hash(root)))
        return false;
    if (access(place->path, F_OK) < 0)
        remove_unused_indexes(folder);
    return true;
}
