#include "reader/index/place.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/names.h"
#include "base/text.h"
#include "reader/core/period.h"
#include "reader/input/remote.h"
#include "store/cache.h"

#define FOLDER ".jobstats"
#define UNUSED_FOR (90 * NS_PER_DAY)

#define SET_PATH(path, ...) ((size_t)snprintf(path, sizeof(path), __VA_ARGS__) < sizeof(path))

static int open_asked_for(const char *path, struct place *place, struct js_error *error)
{
    char folder[PATH_MAX];
    const char *name = basename(path);
    if (!SET_PATH(folder, "%.*s.", (int)(name - path), path) || !SET_PATH(place->name, "%s", name))
        return 0;
    if (name > path)
        folder[name - path] = '\0';
    place->asked_for = true;
    place->is_writable = access(folder, W_OK) == 0 && (access(path, W_OK) == 0 || errno == ENOENT);
    return store_is_url(folder) ? 0 : store_open(folder, NULL, &place->store, error);
}

bool place_open_on_server(const struct js_archive *archive, struct place *place)
{
    if (archive->store && archive_is_remote(archive))
        *place = (struct place){archive->store, archive->remotes.items[0], FOLDER "/index",
                                .is_writable = true};
    return place->store;
}

/* Only the archive's owner writes there, and root is no exception: it would be writing where
 * someone else can plant links. */
int place_open_shared(const struct js_archive *archive, struct place *place, struct js_error *error)
{
    if (text_equal(archive->index, "none"))
        return 0;
    if (!text_equal(archive->index, "auto"))
        return open_asked_for(archive->index, place, error);
    if (place_open_on_server(archive, place))
        return 0;
    snprintf(place->name, sizeof place->name, FOLDER "/index");

    char folder[PATH_MAX];
    struct stat status, inner;
    if (!archive->store || stat(archive->path, &status) < 0 ||
        !SET_PATH(folder, "%s/" FOLDER, archive->path) ||
        (lstat(folder, &inner) == 0 && !file_is_folder_of(folder, status.st_uid)))
        return 0;
    place->is_writable = status.st_uid == geteuid() && status.st_mode & S_IWUSR;
    return store_open(archive->path, NULL, &place->store, error);
}

int place_open_cache(const struct js_archive *archive, struct place *place, struct js_error *error)
{
    char root[PATH_MAX], folder[PATH_MAX];
    if (text_equal(archive->index, "none") || !archive->store ||
        !(archive_is_remote(archive) ? SET_PATH(root, "%s", archive->path)
                                     : realpath(archive->path, root) != NULL) ||
        !cache_find_folder(folder))
        return 0;
    snprintf(place->name, sizeof place->name, "index-%016" PRIx64, names_hash(root));
    place->is_writable = true;
    return store_open(folder, NULL, &place->store, error);
}

void place_close(struct place *place)
{
    if (!place->remote)
        store_close(place->store);
}

struct layer_name place_layer(const struct place *place, uint64_t name)
{
    struct layer_name made;
    snprintf(made.text, sizeof made.text, "%s.d/%016" PRIx64, place->name, name);
    return made;
}

bool place_path(const struct place *place, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", store_location(place->store), name) < PATH_MAX;
}

static bool is_older(int folder, const char *name, int64_t time, bool by_use)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_mtime < time / NS_PER_SECOND &&
           (!by_use || status.st_atime < time / NS_PER_SECOND);
}

void place_sweep(const struct place *place, int64_t before,
                 bool (*keeps)(const void *context, uint64_t name), const void *context)
{
    char path[PATH_MAX];
    int fd = !place->remote && SET_PATH(path, "%s/%s.d", store_location(place->store), place->name)
                 ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (strspn(name, "0123456789abcdef") == 16 && !name[16] &&
            !(keeps && keeps(context, strtoull(name, NULL, 16))) &&
            is_older(fd, name, before, false))
            unlinkat(fd, name, 0);
    }
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
}

/* Archives come and go, and nobody else will clear up after them. */
static void remove_unused_indexes(const struct place *cache)
{
    DIR *folder = opendir(store_location(cache->store));
    struct place old = *cache;
    char layers[NAME_MAX + 3];
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!text_starts(entry->d_name, "index-") ||
            !is_older(dirfd(folder), entry->d_name, clock_wall() - UNUSED_FOR, true) ||
            unlinkat(dirfd(folder), entry->d_name, 0) < 0)
            continue;
        snprintf(old.name, sizeof old.name, "%s", entry->d_name);
        snprintf(layers, sizeof layers, "%s.d", entry->d_name);
        place_sweep(&old, INT64_MAX, NULL, NULL);
        unlinkat(dirfd(folder), layers, AT_REMOVEDIR);
    }
    if (folder)
        closedir(folder);
}

void place_prepare(const struct js_archive *archive, const struct place *place, bool is_cache)
{
    char path[PATH_MAX];
    if (is_cache)
        remove_unused_indexes(place);
    if (is_cache || place->asked_for || place->remote || !place_path(place, FOLDER, path))
        return;
    if (mkdir(path, 0755) == 0 &&
        chown(path, (uid_t)-1, stored_file_examine(archive->path).group) == 0)
        chmod(path, S_ISGID | 0755); /* for the group that may read the archive */
    store_remove(place->store, FOLDER "/index.sqlite", NULL); /* of version 0.1.0 */
}
