#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "store/server.h"
#include "store/url.h"

bool store_is_url(const char *location)
{
    size_t scheme = strspn(location, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ3");
    return scheme && text_starts(location + scheme, "://");
}

char *store_printable(char *out, size_t size, const char *location)
{
    struct arena memory = {0};
    struct url url;
    size_t length = strlen(location);
    while (length > 1 && location[length - 1] == '/')
        length--;
    if (!store_is_url(location))
        snprintf(out, size, "%.*s", (int)length, location);
    else if (url_split(location, &url, &memory) == 0)
        snprintf(out, size, "%s://%s%s", url.scheme, url.host, url.path);
    else /* there is no telling which part is a secret */
        snprintf(out, size, "%.*s://...", (int)strcspn(location, ":"), location);
    arena_free(&memory);
    return out;
}

int store_open(const char *location, const char *config, struct store **store,
               struct js_error *error)
{
    size_t size = strlen(location) + sizeof "...";
    if (!*location)
        return error_set(error, EINVAL, "the store's location is empty");
    struct store *made = calloc(1, sizeof *made);
    char *printable = made ? arena_alloc(&made->memory, size, 1) : NULL;
    int result = printable ? 0 : error_no_memory(error);
    if (!result) {
        made->location = store_printable(printable, size, location);
        made->kind = &store_in_folder;
    }
    if (!result && store_is_url(location))
        result = server_open(made, location, config, error);
    if (result < 0)
        store_close(made);
    else
        *store = made;
    return result;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    server_close(store->server);
    arena_free(&store->memory);
    free(store);
}

const char *store_location(const struct store *store)
{
    return store->location;
}

const struct store_settings *store_settings(const struct store *store)
{
    return store->server ? &store->server->settings : NULL;
}

bool store_name_is_safe(const char *name)
{
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f' || c - name >= STORE_LONGEST_NAME)
            return false;
    for (const char *part = name;; part++) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length)
            return false;
        part += length;
        if (!*part)
            return true;
    }
}

bool store_name_is_listed(const char *name)
{
    return store_name_is_safe(name) && *name != '.' && !strstr(name, "/.");
}

int listing_add(struct listing *listing, struct stored_file file, struct js_error *error)
{
    if (!store_name_is_listed(file.path))
        return 0;
    if (listing->files.count + listing->folders.count >= STORE_MOST_FILES)
        return error_set(error, E2BIG, "the listing has over %d files", STORE_MOST_FILES);
    file.path = arena_strdup(&listing->memory, file.path);
    bool added = file.path && (S_ISDIR(file.mode) ? ARRAY_PUSH(listing->folders, file)
                                                  : ARRAY_PUSH(listing->files, file));
    return added ? 0 : error_no_memory(error);
}

static int check_name(const struct store *store, const char *name, struct js_error *error)
{
    char shown[256];
    if (store_name_is_safe(name))
        return 0;
    return error_set(error, EINVAL, "%s: '%s' cannot be the name of a file in it", store->location,
                     text_printable(shown, sizeof shown, name));
}

static int check_name_to_read(const struct store *store, const char *name, struct js_error *error)
{
    return !*name && store->server ? 0 : check_name(store, name, error);
}

/* Of the files from `first` on, it keeps only those that sort after `after`. */
static size_t sort_distinct(struct stored_file *files, size_t first, size_t count,
                            const char *after)
{
    size_t wanted = first, kept = 0;
    for (size_t i = first; i < count; i++)
        if (strcmp(files[i].path, after) > 0)
            files[wanted++] = files[i];
    array_sort(files, wanted, sizeof *files, stored_file_order);
    for (size_t i = 0; i < wanted; i++)
        if (!kept || !text_equal(files[i].path, files[kept - 1].path))
            files[kept++] = files[i];
    return kept;
}

static int list(struct store *store, const char *prefix, const char *after, enum store_depth depth,
                struct listing *listing, struct js_error *error)
{
    char name[STORE_LONGEST_NAME + 2];
    size_t n_files = listing->files.count, n_folders = listing->folders.count;
    snprintf(name, sizeof name, "%s_", prefix);
    int result = check_name(store, name, error);
    if (!result)
        result = store->kind->list(store, prefix, after, depth, listing, error);
    listing->files.count =
        sort_distinct(listing->files.items, n_files, listing->files.count, after);
    listing->folders.count =
        sort_distinct(listing->folders.items, n_folders, listing->folders.count, after);
    return result;
}

int store_list(struct store *store, const char *prefix, enum store_depth depth,
               struct listing *listing, struct js_error *error)
{
    return list(store, prefix, "", depth, listing, error);
}

int store_list_after(struct store *store, const char *prefix, const char *after,
                     struct listing *listing, struct js_error *error)
{
    return list(store, prefix, after ? after : "", STORE_SHALLOW, listing, error);
}

int store_examine(struct store *store, const char *name, struct stored_file *file,
                  struct js_error *error)
{
    int result = check_name_to_read(store, name, error);
    return result ? result : store->kind->examine(store, name, file, error);
}

int store_read(struct store *store, const struct store_range *ranges, size_t n_ranges,
               struct js_error *error)
{
    for (size_t i = 0; i < n_ranges; i++) {
        const struct stored_file *file = ranges[i].file;
        int result = check_name_to_read(store, file->path, error);
        if (result < 0)
            return result;
        if (ranges[i].offset > file->size || ranges[i].size > file->size - ranges[i].offset)
            return error_set(error, ERANGE, "%s/%s: a range lies past its end", store->location,
                             file->path);
    }
    return n_ranges ? store->kind->read(store, ranges, n_ranges, error) : 0;
}

int store_get(struct store *store, const char *name, size_t limit, struct bytes *out,
              struct js_error *error)
{
    int result = check_name_to_read(store, name, error);
    return result ? result : store->kind->get(store, name, limit, out, error);
}

int store_put(struct store *store, const char *name, const void *data, size_t size, mode_t mode,
              struct js_error *error)
{
    int result = check_name(store, name, error);
    return result ? result : store->kind->put(store, name, data, size, mode, error);
}

int store_remove(struct store *store, const char *name, struct js_error *error)
{
    int result = check_name(store, name, error);
    return result ? result : store->kind->remove(store, name, error);
}

bool store_start_permissions(struct permissions *permissions, const char *location,
                             struct arena *memory)
{
    return permissions_for_folder(permissions, location && store_is_url(location) ? NULL : location,
                                  memory);
}

void store_limit_permissions(struct permissions *permissions, const struct stored_file *source)
{
    if (permissions->folder && !source->failure && !store_is_url(source->path))
        permissions_limit(permissions, source->mode, source->group);
}
