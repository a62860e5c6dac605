/* A store in a file system. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/text.h"
#include "store/backend.h"

#define UNFINISHED ".put-"

enum {
    ABANDONED_AFTER = 86400
};

static int locate(const struct store *store, const char *name, char path[PATH_MAX],
                  struct js_error *error)
{
    if (snprintf(path, PATH_MAX, "%s/%s", store->location, name) >= PATH_MAX)
        return error_set(error, ENAMETOOLONG, "%s: the path of %s is too long", store->location,
                         name);
    return 0;
}

static int examine(struct store *store, const char *name, struct stored_file *file,
                   struct js_error *error)
{
    char path[PATH_MAX];
    int result = locate(store, name, path, error);
    if (result < 0)
        return result;
    *file = stored_file_examine(path);
    file->path = name;
    errno = file->failure == ENOTDIR ? ENOENT : file->failure;
    return errno ? error_from_errno(error, path) : 0;
}

struct folder_walk {
    struct store *store;
    const char *prefix, *after;
    struct listing *listing;
    struct js_error *error;
};

static int walk_folder(const struct folder_walk *walk, const char *folder, int levels_left);

static int walk_entry(const struct folder_walk *walk, const char *folder, const char *entry,
                      int levels_left)
{
    char name[STORE_LONGEST_NAME + 2];
    struct stored_file file;
    int length = snprintf(name, sizeof name, "%s%s", folder, entry);
    if (*entry == '.' || length > STORE_LONGEST_NAME || !text_starts(name, walk->prefix) ||
        strcmp(name, walk->after) <= 0 || text_equal(name, "lost+found"))
        return 0;
    int result = examine(walk->store, name, &file, walk->error);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    if (S_ISREG(file.mode) || (S_ISDIR(file.mode) && levels_left < 0))
        return listing_add(walk->listing, file, walk->error);
    memcpy(name + length, "/", 2);
    return S_ISDIR(file.mode) && levels_left ? walk_folder(walk, name, levels_left - 1) : 0;
}

/* With levels_left below 0, folders are listed and not entered. */
static int walk_folder(const struct folder_walk *walk, const char *folder, int levels_left)
{
    char path[PATH_MAX];
    int result = locate(walk->store, folder, path, walk->error);
    if (result < 0)
        return result;
    DIR *entries = opendir(path);
    if (!entries)
        return *folder && (errno == ENOENT || errno == ENOTDIR)
                   ? 0
                   : error_from_errno(walk->error, path);
    for (const struct dirent *entry; !result && (errno = 0, entry = readdir(entries));)
        result = walk_entry(walk, folder, entry->d_name, levels_left);
    if (!result && errno)
        result = error_from_errno(walk->error, path);
    closedir(entries);
    return result;
}

static int list(struct store *store, const char *prefix, const char *after, enum store_depth depth,
                struct listing *listing, struct js_error *error)
{
    char folder[STORE_LONGEST_NAME + 1];
    const char *slash = strrchr(prefix, '/');
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash + 1 - prefix) : 0, prefix);
    return walk_folder(&(struct folder_walk){store, prefix, after, listing, error}, folder,
                       depth == STORE_DEEP ? STORE_DEEPEST : -1);
}

static int read_ranges(struct store *store, const struct store_range *ranges, size_t n_ranges,
                       struct js_error *error)
{
    int result = 0;
    for (size_t i = 0; !result && i < n_ranges;) {
        const struct stored_file *file = ranges[i].file;
        char path[PATH_MAX];
        struct stat status;
        if ((result = locate(store, file->path, path, error)) < 0)
            break;
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0)
            return error_from_errno(error, path);
        result = fstat(fd, &status) < 0 ? -errno : status.st_ino != file->inode ? -ESTALE : 0;
        for (; !result && i < n_ranges && ranges[i].file == file; i++)
            result = file_read_at(fd, ranges[i].offset, ranges[i].out, ranges[i].size);
        close(fd);
        if (result < 0)
            return error_set(error, -result, "%s: %s", path,
                             result == -ESTALE ? "it changed while it was being read"
                                               : strerror(-result));
    }
    return result;
}

static int get(struct store *store, const char *name, size_t limit, struct bytes *out,
               struct js_error *error)
{
    char path[PATH_MAX];
    int result = locate(store, name, path, error);
    if (result < 0)
        return result;
    errno = -file_read(path, limit, out);
    return errno ? error_from_errno(error, path) : 0;
}

/* Opens the folder of `name`. No link is followed below the store's own, since the writer may be
 * root and the archive someone else's. A descriptor, or -errno. */
static int enter_folder(const struct store *store, const char *name, bool make)
{
    char folders[STORE_LONGEST_NAME + 1];
    snprintf(folders, sizeof folders, "%.*s", (int)(basename(name) - name), name);
    int top = open(store->location, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return -errno;
    int fd = file_enter_folders(top, folders, make);
    close(top);
    return fd;
}

/* What writers that were killed have left. */
static void remove_abandoned(int folder)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    struct stat status;
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (text_starts(entry->d_name, UNFINISHED) &&
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < time(NULL) - ABANDONED_AFTER)
            unlinkat(folder, entry->d_name, 0);
    if (entries)
        closedir(entries);
    else if (fd >= 0)
        close(fd);
}

static int fail(const struct store *store, const char *name, int result, struct js_error *error)
{
    return error_set(error, -result, "%s/%s: %s", store->location, name, strerror(-result));
}

static int put(struct store *store, const char *name, const void *data, size_t size, mode_t mode,
               struct js_error *error)
{
    int folder = enter_folder(store, name, true);
    if (folder < 0)
        return fail(store, name, folder, error);
    remove_abandoned(folder);
    struct atomic_options options = {UNFINISHED, .syncs = true,
                                     .permissions = permissions_of_mode(mode)};
    int result = atomic_file_write(folder, basename(name), data, size, &options);
    close(folder);
    return result < 0 ? fail(store, name, result, error) : 0;
}

static int remove_file(struct store *store, const char *name, struct js_error *error)
{
    int folder = enter_folder(store, name, false);
    int result = folder < 0 ? folder : unlinkat(folder, basename(name), 0) < 0 ? -errno : 0;
    if (folder >= 0)
        close(folder);
    return result < 0 && result != -ENOENT ? fail(store, name, result, error) : 0;
}

const struct store_kind store_in_folder = {
    .list = list,
    .examine = examine,
    .read = read_ranges,
    .get = get,
    .put = put,
    .remove = remove_file,
};
