#include "store/folder.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    DEEPEST = 8
};

/* The folders above this one, so that a loop of links ends. */
struct folder_chain {
    const struct folder_chain *parent;
    const struct stat *status;
    const char *name;
    int depth;
};

struct stored_file stored_file_describe(const char *path, const struct stat *status)
{
    return (struct stored_file){
        .path = path,
        .examined = clock_wall(),
        .size = (uint64_t)status->st_size,
        .modified = status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec,
        .changed = status->st_ctim.tv_sec * NS_PER_SECOND + status->st_ctim.tv_nsec,
        .device = status->st_dev,
        .inode = status->st_ino,
        .mode = status->st_mode,
        .group = status->st_gid};
}

struct stored_file stored_file_examine(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 ? (struct stored_file){.path = path, .failure = errno}
                                   : stored_file_describe(path, &status);
}

bool folder_holds_archive(const char *path)
{
    char inner[PATH_MAX];
    snprintf(inner, sizeof inner, "%s/archive", path);
    return S_ISDIR(stored_file_examine(inner).mode);
}

static int add_file(struct listing *listing, const char *path, const char *folder,
                    const struct stat *status, int failure)
{
    struct stored_file file = status ? stored_file_describe(path, status)
                                     : (struct stored_file){.path = path, .failure = failure};
    file.folder = folder;
    return ARRAY_PUSH(listing->files, file) ? 0 : -ENOMEM;
}

static bool is_ancestor(const struct folder_chain *above, const struct stat *status)
{
    for (; above; above = above->parent)
        if (above->status->st_dev == status->st_dev && above->status->st_ino == status->st_ino)
            return true;
    return false;
}

static bool is_tar_name(const char *name)
{
    return text_ends(name, ".tar.gz") || text_ends(name, ".tgz") || text_ends(name, ".tar");
}

bool folder_ignores(const char *name, bool tars_only)
{
    return *name == '.' || text_equal(name, SUMMARIES_FOLDER) || (tars_only && !is_tar_name(name));
}

static int walk(struct listing *listing, const char *path, const struct folder_chain *here,
                bool tars_only)
{
    DIR *folder = opendir(path);
    if (!folder)
        return here->depth ? add_file(listing, path, here->name, NULL, errno) : -errno;
    int result =
        ARRAY_PUSH(listing->folders, stored_file_describe(path, here->status)) ? 0 : -ENOMEM;
    while (!result) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            result = errno ? add_file(listing, path, here->name, NULL, errno) : 0;
            break;
        }
        if (folder_ignores(entry->d_name, tars_only))
            continue;
        const char *child = arena_printf(&listing->memory, "%s%s%s", path,
                                         text_ends(path, "/") ? "" : "/", entry->d_name);
        struct stat status;
        if (!child) {
            result = -ENOMEM;
        } else if (fstatat(dirfd(folder), entry->d_name, &status, 0) < 0) {
            result = errno == ENOENT ? 0 : add_file(listing, child, here->name, NULL, errno);
        } else if (S_ISREG(status.st_mode)) {
            result = add_file(listing, child, here->name, &status, 0);
        } else if (S_ISDIR(status.st_mode) && here->depth < DEEPEST &&
                   !is_ancestor(here, &status)) {
            struct folder_chain below = {here, &status, strrchr(child, '/') + 1, here->depth + 1};
            result = walk(listing, child, &below, false);
        }
    }
    closedir(folder);
    return result;
}

int stored_file_order(const void *left, const void *right)
{
    const struct stored_file *a = left, *b = right;
    return strcmp(a->path, b->path);
}

static int by_inode(const void *left, const void *right)
{
    const struct stored_file *a = left, *b = right;
    if (a->device != b->device)
        return ORDER(a->device, b->device);
    return a->inode != b->inode ? ORDER(a->inode, b->inode) : stored_file_order(a, b);
}

/* TACC Stats' `current` is a second name for the newest file. Digits sort before it. */
void listing_drop_second_names(struct listing *listing)
{
    ARRAY_SORT(listing->files, by_inode);
    size_t kept = 0;
    struct stored_file *files = listing->files.items;
    for (size_t i = 0; i < listing->files.count; i++)
        if (!kept || !files[i].inode || files[i].inode != files[kept - 1].inode ||
            files[i].device != files[kept - 1].device || files[i].size != files[kept - 1].size)
            files[kept++] = files[i];
    listing->files.count = kept;
    ARRAY_SORT(listing->files, stored_file_order);
}

static int list_root(struct listing *listing, const char *path, const struct stat *status)
{
    struct stat inner_status;
    const char *inner =
        arena_printf(&listing->memory, "%s%sarchive", path, text_ends(path, "/") ? "" : "/");
    path = arena_strdup(&listing->memory, path);
    if (!inner || !path)
        return -ENOMEM;
    if (!S_ISDIR(status->st_mode))
        return add_file(listing, path, NULL, status, 0);
    bool has_inner = stat(inner, &inner_status) == 0 && S_ISDIR(inner_status.st_mode);
    int result = walk(listing, path, &(struct folder_chain){.status = status}, has_inner);
    if (has_inner && !result)
        result = walk(listing, inner, &(struct folder_chain){.status = &inner_status}, false);
    return result;
}

int folder_list(const char *path, struct listing *listing, struct js_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_from_errno(error, path);
    int result = list_root(listing, path, &status);
    if (result < 0) {
        errno = -result;
        return error_from_errno(error, path);
    }
    listing_drop_second_names(listing);
    return 0;
}

bool listing_prepend(struct listing *listing, const char *folder)
{
    size_t n_files = listing->files.count;
    for (size_t i = 0; i < n_files + listing->folders.count; i++) {
        struct stored_file *file =
            i < n_files ? &listing->files.items[i] : &listing->folders.items[i - n_files];
        if (!(file->path = arena_printf(&listing->memory, "%s/%s", folder, file->path)))
            return false;
    }
    return true;
}

void listing_free(struct listing *listing)
{
    free(listing->files.items);
    free(listing->folders.items);
    arena_free(&listing->memory);
    *listing = (struct listing){0};
}
