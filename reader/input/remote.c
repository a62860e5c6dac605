#include "reader/input/remote.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"

#define INNER "archive"

struct remembered_parts {
    const struct stored_file *parts;
    size_t n_parts;
};

int remote_failure(int result, struct js_error *error)
{
    if (result >= 0 || result == -ENOMEM)
        return result;
    if (error)
        error->code = EREMOTEIO;
    return -EREMOTEIO;
}

static int look_around(struct remote *remote, struct js_error *error)
{
    struct listing top = {0};
    struct stored_file file;
    int result = store_list(remote->store, INNER, STORE_SHALLOW, &top, error);
    for (size_t i = 0; i < top.folders.count; i++)
        remote->holds_archive |= text_equal(top.folders.items[i].path, INNER);
    listing_free(&top);
    if (result == -ENOENT)
        remote->is_file = (result = store_examine(remote->store, "", &file, error)) == 0;
    return result == -ENOENT ? result : remote_failure(result, error);
}

int remote_open(const char *url, const char *config, struct remote **remote, struct js_error *error)
{
    struct remote *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->cache.folder = -1;
    pthread_mutex_init(&made->lock, NULL);
    int result = store_open(url, config, &made->store, error);
    if (!result)
        result = look_around(made, error);
    if (result < 0) {
        remote_close(made);
        return result;
    }
    made->path = store_location(made->store);
    cache_open(&made->cache, store_settings(made->store)->cache_size);
    *remote = made;
    return 0;
}

void remote_close(struct remote *remote)
{
    store_close(remote->store);
    cache_close(&remote->cache);
    pthread_mutex_destroy(&remote->lock);
    names_free(&remote->paths);
    free(remote->files.items);
    arena_free(&remote->memory);
    free(remote);
}

const char *remote_name(const struct remote *remote, const char *path)
{
    if (!text_starts(path, remote->path))
        return NULL;
    path += strlen(remote->path);
    return !*path ? path : *path == '/' ? path + 1 : NULL;
}

static bool give_path(const struct remote *remote, struct stored_file *file, struct arena *memory)
{
    return (file->path =
                arena_printf(memory, "%s%s%s", remote->path, *file->path ? "/" : "", file->path));
}

/* Keeps the files that folder_list would, each with its host's folder. */
static bool choose_files(const struct remote *remote, struct listing *listing)
{
    size_t kept = 0;
    for (size_t i = 0; i < listing->files.count; i++) {
        struct stored_file file = listing->files.items[i];
        bool is_inner = remote->holds_archive && text_starts(file.path, INNER "/");
        const char *name = file.path + (is_inner ? strlen(INNER "/") : 0);
        const char *end = strrchr(name, '/');
        if (text_starts(name, SUMMARIES_FOLDER "/") ||
            (!end && folder_ignores(name, remote->holds_archive && !is_inner)))
            continue;
        const char *slash = end ? memrchr(name, '/', (size_t)(end - name)) : NULL;
        name = slash ? slash + 1 : name;
        if ((end && !(file.folder = arena_strndup(&listing->memory, name, (size_t)(end - name)))) ||
            !give_path(remote, &file, &listing->memory))
            return false;
        listing->files.items[kept++] = file;
    }
    listing->files.count = kept;
    listing->folders.count = 0;
    return true;
}

static int list_itself(struct remote *remote, struct listing *listing, struct js_error *error)
{
    struct stored_file file;
    bool is_top = !strchr(strstr(remote->path, "://") + strlen("://"), '/');
    int result = is_top ? -ENOENT : store_examine(remote->store, "", &file, error);
    if (result == -ENOENT)
        return error_set(error, ENOENT, "%s: nothing is stored there", remote->path);
    return result ? result : ARRAY_PUSH(listing->files, file) ? 0 : error_no_memory(error);
}

int remote_list_archive(struct remote *remote, struct listing *listing, struct js_error *error)
{
    int result = 0;
    if (!remote->is_file)
        result = store_list(remote->store, remote->holds_archive ? INNER "/" : "", STORE_DEEP,
                            listing, error);
    if (!result && remote->holds_archive)
        result = store_list(remote->store, "", STORE_SHALLOW, listing, error);
    /* S3 has no folders, so only an empty listing shows a file, or a mistyped prefix. */
    if (!result && !listing->files.count && (remote->is_file || text_starts(remote->path, "s3:")))
        result = list_itself(remote, listing, error);
    if (!result && !choose_files(remote, listing))
        result = error_no_memory(error);
    return remote_failure(result, error);
}

static bool are_same(struct remembered_parts was, const struct stored_file *parts, size_t n_parts)
{
    bool same = was.n_parts == n_parts;
    for (size_t i = 0; same && i < n_parts; i++)
        same = file_stamp(&parts[i]) && file_stamp(&parts[i]) == file_stamp(&was.parts[i]) &&
               text_equal(parts[i].path, was.parts[i].path);
    return same;
}

static bool remember(struct remote *remote, const char *path, const struct stored_file *parts,
                     size_t n_parts)
{
    if (!ARRAY_RESERVE(remote->files, remote->paths.list.count + 1))
        return false;
    ssize_t number = names_add(&remote->paths, path);
    if (number < 0 || are_same(remote->files.items[number], parts, n_parts))
        return number >= 0;
    struct stored_file *copies = arena_copy(&remote->memory, parts, n_parts, sizeof *parts);
    for (size_t i = 0; copies && i < n_parts; i++) {
        copies[i].folder = NULL;
        copies[i].path = text_equal(parts[i].path, path)
                             ? remote->paths.list.items[number]
                             : arena_strdup(&remote->memory, parts[i].path);
        if (!copies[i].path)
            return false;
    }
    if (copies)
        remote->files.items[number] = (struct remembered_parts){copies, n_parts};
    return copies;
}

bool remote_remember(struct remote *remote, const char *path, const struct stored_file *parts,
                     size_t n_parts)
{
    pthread_mutex_lock(&remote->lock);
    bool good = remember(remote, path, parts, n_parts);
    pthread_mutex_unlock(&remote->lock);
    return good;
}

size_t remote_recall(struct remote *remote, const char *path, const struct stored_file **parts)
{
    pthread_mutex_lock(&remote->lock);
    ssize_t number = names_find(&remote->paths, path);
    struct remembered_parts found =
        number < 0 ? (struct remembered_parts){0} : remote->files.items[number];
    pthread_mutex_unlock(&remote->lock);
    *parts = found.parts;
    return found.n_parts;
}

/* NULL for a file so new that it could change again and still look the same. */
static const char *cache_key(const struct store_range *range, struct arena *memory)
{
    uint64_t stamp = file_stamp(range->file);
    return stamp ? arena_printf(memory, "%s %" PRIx64 " %" PRIu64 " %zu", range->file->path, stamp,
                                range->offset, range->size)
                 : NULL;
}

int remote_read(struct remote *remote, const struct store_range *ranges, size_t n_ranges,
                struct js_error *error)
{
    struct arena memory = {0};
    struct store_range *missing = arena_alloc(&memory, n_ranges + 1, sizeof *missing);
    struct stored_file *named = arena_alloc(&memory, n_ranges + 1, sizeof *named);
    const char **keys = arena_alloc(&memory, n_ranges + 1, sizeof *keys);
    size_t n_missing = 0;
    int result = missing && named && keys ? 0 : error_no_memory(error);
    for (size_t i = 0, first = 0; !result && i < n_ranges; i++) {
        first = ranges[i].file == ranges[first].file ? first : i;
        named[i] = *ranges[i].file;
        named[i].path = remote_name(remote, named[i].path);
        const char *key = cache_key(&ranges[i], &memory);
        if (!ranges[i].size ||
            (key && cache_get(&remote->cache, key, ranges[i].out, ranges[i].size)))
            continue;
        keys[n_missing] = key;
        missing[n_missing] = ranges[i];
        missing[n_missing++].file = &named[first];
    }
    if (!result)
        result = store_read(remote->store, missing, n_missing, error);
    for (size_t i = 0; !result && i < n_missing; i++)
        if (keys[i])
            cache_put(&remote->cache, keys[i], missing[i].out, missing[i].size);
    arena_free(&memory);
    return result;
}
