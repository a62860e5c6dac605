/* Finding the files that have changed, while examining few. One that comes, goes or is replaced
 * changes its folder, and one that grows is among the folder's recent files. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/index/refresh.h"
#include "reader/input/files.h"
#include "reader/input/remote.h"
#include "reader/input/segments.h"

enum {
    FEW_FILES = 400,         /* examining them all takes about a millisecond */
    FEW_REMOTE_FILES = 3000, /* and listing these takes three requests */
    DEEPEST = 8
};

struct change_search {
    struct index *index;
    struct known_folders *all;
    const struct refresh_scope *scope;
    struct changed_files *changed;
    bool is_thorough;
};

static bool is_own(const struct change_search *search, const struct known_folder *folder)
{
    return !search->scope->own || names_find(search->scope->own, folder->key) >= 0;
}

static bool is_needed(const struct change_search *search, const struct known_folder *folder,
                      const struct known_file *known, const struct stored_file *found)
{
    const struct refresh_scope *scope = search->scope;
    if (!scope->own ||
        (is_own(search, folder) && (!scope->only_own || !index_is_fresh(search->index))))
        return true;
    if (!known->number)
        return scope->reads_later || !text_is_digit(*known->name) ||
               strtoll(known->name, NULL, 10) <= scope->period.until / NS_PER_SECOND;
    return found->size > known->size ? known->last.wall < scope->shipped_past
                                     : known->first <= scope->period.until;
}

/* One that is left for later keeps no stamp. */
static void take_file(struct change_search *search, struct known_folder *folder,
                      struct known_file *known, struct stored_file found, bool in_any_case)
{
    struct index *index = search->index;
    if (known->stamp && known->stamp == file_stamp(&found))
        return;
    known->stamp = 0;
    bool is_root =
        !*folder->key || (index->archive->holds_archive && text_equal(folder->key, "archive"));
    found.folder = is_root ? NULL : basename(folder->key);
    if (in_any_case || is_needed(search, folder, known, &found))
        index_note_memory(index, (found.path = arena_strdup(&search->all->memory, found.path)) &&
                                     ARRAY_PUSH(search->changed->list,
                                                (struct changed_file){folder, known, found}));
}

/* ---- A listing, against what is known ---- */

static const char *name_in(const struct change_search *search, const struct known_folder *folder,
                           const struct stored_file *file)
{
    const char *key = archive_key(search->index->archive, file->path);
    return text_equal(key, folder->key) ? "" : basename(key);
}

static void add_name(struct change_search *search, struct known_folder *folder, const char *name,
                     uint64_t inode, const struct stored_file *file)
{
    struct listed_name listed = {arena_strdup(&search->all->memory, name),
                                 {.hash = hash_mix(names_hash(name), inode)}};
    listed.totals.n_ours =
        file && !file->failure && own_stem_length(search->index->archive, folder, name);
    listed.totals.bytes_ours = listed.totals.n_ours ? file->size : 0;
    index_note_memory(search->index,
                      listed.name && LIST_PUSH(&search->all->memory, folder->names, listed));
}

static void start_listing(struct change_search *search, struct known_folder *folder, bool is_whole)
{
    folder->is_listed = true;
    folder->names.count = 0;
    if (!is_whole)
        return;
    folder_load_old(search->index, search->all, folder);
    folder->has_old_changes = true;
    folder->first_recent = "";
    folder->old = (struct name_totals){0};
}

static struct known_file *new_file(struct change_search *search, const char *name)
{
    struct known_file *file = arena_alloc(&search->all->memory, 1, sizeof *file);
    return index_note_memory(search->index,
                             file && (file->name = arena_strdup(&search->all->memory, name)))
               ? file
               : NULL;
}

/* The listing has the folder's files from first_recent on. What has taken the place of a file that
 * is gone is always needed. */
static void compare(struct change_search *search, struct known_folder *folder,
                    struct listing *listing)
{
    struct index *index = search->index;
    ARRAY_SORT(listing->files, stored_file_order);
    bool is_one_file =
        listing->files.count == 1 && text_equal(listing->files.items->path, index->archive->path);
    if (!index_is_good(index) ||
        (!is_one_file &&
         !index_note(index, archive_join_segments(index->archive, listing, &index->cause))))
        return;
    struct known_file **old = folder->files.items;
    size_t n_old = folder->files.count, n_found = listing->files.count, count = 0;
    struct known_file **files =
        arena_alloc(&search->all->memory, n_old + n_found + 1, sizeof(struct known_file *));
    bool lost_any = false;
    for (size_t i = 0, j = 0; index_note_memory(index, files) && (i < n_old || j < n_found);
         count++) {
        const char *name = j < n_found ? name_in(search, folder, &listing->files.items[j]) : NULL;
        int order = i == n_old ? 1 : !name ? -1 : strcmp(old[i]->name, name);
        files[count] = order > 0 ? new_file(search, name) : old[i++];
        j += order >= 0;
        if (order < 0 && strcmp(files[count]->name, folder->first_recent) >= 0) {
            lost_any = files[count]->is_gone = true;
            files[count]->stamp = 0;
        }
    }
    if (!index_is_good(index))
        return;
    folder->files.items = files;
    folder->files.count = folder->files.capacity = count;
    for (size_t i = 0, j = 0; j < n_found && i < count; i++)
        if (text_equal(files[i]->name, name_in(search, folder, &listing->files.items[j])))
            take_file(search, folder, files[i], listing->files.items[j++], lost_any);
}

static void add_folder(struct change_search *search, const struct known_folder *parent,
                       const char *name)
{
    size_t depth = 0;
    for (const char *at = parent->key; *at; at++)
        depth += *at == '/';
    if (depth < DEEPEST)
        folders_find(search->index, search->all,
                     folder_file_key(search->index, search->all, parent, name));
}

static bool ignores(const struct change_search *search, const struct known_folder *folder,
                    const char *name)
{
    bool is_above = search->index->archive->holds_archive && !*folder->key;
    return folder_ignores(name, is_above && !text_equal(name, "archive"));
}

/* ---- In a file system ---- */

static bool leads_back(const char *folder, const char *link)
{
    char here[PATH_MAX], there[PATH_MAX];
    return realpath(folder, here) && realpath(link, there) && text_starts(here, there) &&
           strchr("/", here[strlen(there)]);
}

static void examine_entry(struct change_search *search, struct known_folder *folder,
                          const char *path, DIR *stream, const struct dirent *entry,
                          struct listing *listing)
{
    struct index *index = search->index;
    struct stat status;
    const char *child = arena_printf(&listing->memory, "%s%s%s", path,
                                     text_ends(path, "/") ? "" : "/", entry->d_name);
    if (!index_note_memory(index, child))
        return;
    struct stored_file file = fstatat(dirfd(stream), entry->d_name, &status, 0) < 0
                                  ? (struct stored_file){.path = child, .failure = errno}
                                  : stored_file_describe(child, &status);
    bool is_file = file.failure ? file.failure != ENOENT : S_ISREG(file.mode);
    add_name(search, folder, entry->d_name, entry->d_ino, is_file ? &file : NULL);
    if (is_file)
        index_note_memory(index, ARRAY_PUSH(listing->files, file));
    else if (S_ISDIR(file.mode) && (entry->d_type == DT_DIR || !leads_back(path, child)))
        add_folder(search, folder, entry->d_name);
}

/* 1 if the old names are as they were; 0 if not; or -errno. */
static int read_folder(struct change_search *search, struct known_folder *folder, const char *path,
                       struct listing *listing)
{
    DIR *stream = opendir(path);
    if (!stream)
        return -errno;
    uint64_t hash = 0;
    const struct dirent *entry;
    for (errno = 0; index_is_good(search->index) && (entry = readdir(stream)); errno = 0) {
        if (ignores(search, folder, entry->d_name))
            continue;
        if (strcmp(entry->d_name, folder->first_recent) < 0)
            hash += hash_mix(names_hash(entry->d_name), entry->d_ino);
        else
            examine_entry(search, folder, path, stream, entry, listing);
    }
    int failure = errno;
    closedir(stream);
    return failure ? -failure : hash == folder->old.hash;
}

static void list_local(struct change_search *search, struct known_folder *folder, const char *path,
                       bool is_whole)
{
    struct index *index = search->index;
    struct listing listing = {0};
    start_listing(search, folder, is_whole);
    int result = read_folder(search, folder, path, &listing);
    if (result <= 0 && !is_whole) {
        list_local(search, folder, path, true);
    } else if (result == -ENOMEM || (result < 0 && !*folder->key)) {
        index_note(index, error_set(&index->cause, -result, "%s: %s", path, strerror(-result)));
    } else {
        folder->is_gone = result == -ENOENT || result == -ENOTDIR;
        folder->stamp = result < 0 ? 0 : folder->stamp;
        if (result < 0 && !folder->is_gone)
            index_note_memory(
                index,
                ARRAY_PUSH(listing.files, (struct stored_file){.path = path, .failure = -result}));
        listing_drop_second_names(&listing);
        compare(search, folder, &listing);
    }
    listing_free(&listing);
}

static struct stored_file examine_known(struct change_search *search,
                                        const struct known_folder *folder,
                                        const struct known_file *known)
{
    struct index *index = search->index;
    const char *path =
        archive_path(index->archive, folder_file_key(index, search->all, folder, known->name),
                     &search->all->memory);
    return index_note_memory(index, path) ? archive_examine(index->archive, path)
                                          : (struct stored_file){.failure = ENOMEM};
}

/* Old files are examined only for a run that they may be of, or if they may have been repaired. */
static bool has_changed_old_file(struct change_search *search, struct known_folder *folder)
{
    bool has_run = search->scope->own && is_own(search, folder);
    if (!has_run && !folder->has_old_problems)
        return false;
    folder_load_old(search->index, search->all, folder);
    for (size_t i = 0; i < folder->n_old && index_is_good(search->index); i++) {
        const struct known_file *known = folder->files.items[i];
        if (known->problems_hash ||
            (has_run && periods_touch((struct period){known->first, known->last.wall},
                                      search->scope->period))) {
            struct stored_file found = examine_known(search, folder, known);
            if (file_stamp(&found) != known->stamp)
                return true;
        }
    }
    return false;
}

/* False if the folder must be listed after all. Segments come and go whole, which changes it. */
static bool examine_recent(struct change_search *search, struct known_folder *folder)
{
    size_t n_before = search->changed->list.count;
    for (size_t i = folder->has_old ? folder->n_old : 0;
         i < folder->files.count && index_is_good(search->index); i++) {
        struct known_file *known = folder->files.items[i];
        bool is_joined = group_member_of(known->name).role == ROLE_JOINED;
        struct stored_file found =
            is_joined ? (struct stored_file){0} : examine_known(search, folder, known);
        if (is_joined && known->stamp)
            continue;
        if (!S_ISREG(found.mode)) {
            search->changed->list.count = n_before;
            return false;
        }
        take_file(search, folder, known, found, false);
    }
    for (size_t i = n_before; i < search->changed->list.count; i++) {
        const struct changed_file *grown = &search->changed->list.items[i];
        if (own_stem_length(search->index->archive, folder, grown->known->name))
            folder->recent.bytes_ours += grown->found.size - grown->known->size;
    }
    return true;
}

static void search_local(struct change_search *search, struct known_folder *folder)
{
    struct index *index = search->index;
    const char *path = archive_path(index->archive, folder->key, &search->all->memory);
    if (!index_note_memory(index, path))
        return;
    struct stored_file found = stored_file_examine(path);
    if (*folder->key ? folder_first(folder) < INT64_MAX || text_equal(folder->key, "archive")
                     : index->places[IN_SHARED].asked_for)
        store_limit_permissions(&index->permissions, &found);
    if (!*folder->key && index->places[IN_SHARED].asked_for)
        permissions_limit_by_folders(&index->permissions, path);
    bool is_whole = search->is_thorough || has_changed_old_file(search, folder);
    bool is_same = folder->stamp && folder->stamp == file_stamp(&found);
    folder->stamp = file_stamp(&found);
    if (is_whole || !is_same || !examine_recent(search, folder))
        list_local(search, folder, path, is_whole);
}

/* ---- On a server ---- */

static void compare_remote(struct change_search *search, struct known_folder *folder,
                           struct listing *listing)
{
    for (size_t i = 0; i < listing->files.count; i++)
        add_name(search, folder, name_in(search, folder, &listing->files.items[i]), 0,
                 &listing->files.items[i]);
    compare(search, folder, listing);
}

static void search_remote(struct change_search *search, struct known_folder *folder)
{
    struct index *index = search->index;
    const struct refresh_scope *scope = search->scope;
    int64_t last = 0;
    for (size_t i = 0; i < folder->files.count; i++)
        last = folder->files.items[i]->last.wall > last ? folder->files.items[i]->last.wall : last;
    /* Each costs a request, so hosts that have shipped past the run, or long stopped, are left. */
    if (!is_own(search, folder) && last &&
        (last >= scope->shipped_past || last < scope->period.since - NS_PER_DAY))
        return;
    struct listing listing = {0};
    start_listing(search, folder, scope->own && is_own(search, folder));
    const char *prefix =
        arena_printf(&listing.memory, "%s%s", folder->key, *folder->key ? "/" : "");
    const char *after =
        arena_printf(&listing.memory, "%s%s", prefix ? prefix : "", folder->first_recent);
    if (index_note_memory(index, prefix && after) &&
        index_note(index, remote_failure(*folder->first_recent
                                             ? store_list_after(index->archive->store, prefix,
                                                                after, &listing, &index->cause)
                                             : store_list(index->archive->store, prefix,
                                                          STORE_SHALLOW, &listing, &index->cause),
                                         &index->cause))) {
        size_t n_kept = 0;
        for (size_t i = 0; i < listing.folders.count; i++)
            if (!ignores(search, folder, basename(listing.folders.items[i].path)))
                add_folder(search, folder, basename(listing.folders.items[i].path));
        for (size_t i = 0; i < listing.files.count; i++)
            if (!ignores(search, folder, basename(listing.files.items[i].path)))
                listing.files.items[n_kept++] = listing.files.items[i];
        listing.files.count = n_kept;
        if (index_note_memory(index, listing_prepend(&listing, index->archive->path)))
            compare_remote(search, folder, &listing);
    }
    listing_free(&listing);
}

/* From one listing of the whole server, or of an archive that is one file. */
static void search_whole(struct change_search *search)
{
    struct index *index = search->index;
    const struct js_archive *archive = index->archive;
    struct listing whole = {0};
    ARRAY(struct listing) parts = {0}; /* one for each folder */
    index_note(index, archive_is_remote(archive)
                          ? remote_list_archive(archive->remotes.items[0], &whole, &index->cause)
                          : folder_list(archive->path, &whole, &index->cause));
    for (size_t i = 0; i < whole.files.count && index_is_good(index); i++) {
        const char *key = archive_key(archive, whole.files.items[i].path), *name = basename(key);
        const char *folder = arena_strndup(&whole.memory, key, (size_t)(name - key) - (name > key));
        if (index_note_memory(index, folder) && folders_find(index, search->all, folder))
            index_note_memory(
                index, ARRAY_RESERVE(parts, search->all->list.count) &&
                           ARRAY_PUSH(parts.items[names_find(&search->all->keys, folder)].files,
                                      whole.files.items[i]));
    }
    if (archive->holds_archive)
        folders_find(index, search->all, "archive");
    index_note_memory(index, ARRAY_RESERVE(parts, search->all->list.count));
    for (size_t i = 0; i < search->all->list.count && index_is_good(index); i++) {
        struct known_folder *folder = search->all->list.items[i];
        folder->is_gone =
            !parts.items[i].files.count && *folder->key && !text_equal(folder->key, "archive");
        start_listing(search, folder, true);
        compare_remote(search, folder, &parts.items[i]);
    }
    for (size_t i = 0; i < parts.capacity; i++)
        listing_free(&parts.items[i]);
    free(parts.items);
    listing_free(&whole);
}

void changes_find(struct index *index, struct known_folders *all, const struct refresh_scope *scope,
                  struct changed_files *changed)
{
    const struct js_archive *archive = index->archive;
    bool is_remote = archive_is_remote(archive);
    size_t n_files = folders_count_files(all), n_stored = 0;
    for (size_t i = 0; i < all->list.count; i++)
        n_stored += all->list.items[i]->old.n_ours + all->list.items[i]->recent.n_ours;
    n_files = n_stored > n_files ? n_stored : n_files;
    /* With no writer to do that once a day, questions do. */
    bool is_due =
        !index->manifest.examined || (!is_remote && !scope->own && !index_is_fresh(index) &&
                                      llabs(index->now - index->manifest.examined) > NS_PER_DAY);
    struct change_search search = {index, all, scope, changed,
                                   !scope->only_own &&
                                       (is_due || n_files < scope->thorough_below ||
                                        n_files < (is_remote ? FEW_REMOTE_FILES : FEW_FILES))};
    if (!archive->path || !folders_find(index, all, ""))
        return;
    if (search.is_thorough && (is_due || scope->thorough_below == SIZE_MAX)) {
        index->manifest.examined = index->now;
        index->is_changed = index->has_other_changes = true;
    }
    if (!archive->store || (is_remote && search.is_thorough)) {
        search_whole(&search);
        return;
    }
    for (size_t i = 0; i < all->list.count && index_is_good(index); i++)
        if (!scope->only_own || is_own(&search, all->list.items[i]))
            (is_remote ? search_remote : search_local)(&search, all->list.items[i]);
}
