#include "reader/index/changes.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/folder_tail.h"
#include "reader/input/files.h"
#include "reader/input/segments.h"
#include "reader/runs/files.h"

enum {
    FEW_FILES = 400 /* examining them all takes about a millisecond */
};

static bool take_known(struct database *database, sqlite3_stmt *rows, struct known_files *known,
                       struct arena *memory)
{
    while (database_row(database, rows)) {
        struct known_file file = {arena_strdup(memory, database_text(rows, 0)),
                                  arena_strdup(memory, database_text(rows, 1)),
                                  (uint64_t)sqlite3_column_int64(rows, 2),
                                  (uint64_t)sqlite3_column_int64(rows, 3)};
        if (!file.key || !file.folder || !ARRAY_PUSH(known->list, file))
            return false;
    }
    return true;
}

#define KNOWN "SELECT path, folder, stamp, checksum FROM files "

static bool take_kind(struct database *database, enum file_kind kind, struct known_files *known,
                      struct arena *memory)
{
    return take_known(
        database,
        database_query(database, KNOWN "WHERE kind = ? ORDER BY path", "i", (int64_t)kind), known,
        memory);
}

static bool is_unchanged(const struct known_file *known, const struct stored_file *file)
{
    return known->stamp && known->stamp == file_stamp(file);
}

static bool compare_files(const struct js_archive *archive, const struct known_files *known,
                          const struct listing *listing, struct changes *changes)
{
    bool good = true;
    for (size_t i = 0, j = 0; good && (i < known->list.count || j < listing->files.count);) {
        int order = i == known->list.count ? 1
                    : j == listing->files.count
                        ? -1
                        : strcmp(known->list.items[i].key,
                                 visit_key(archive, listing->files.items[j].path));
        if (order < 0)
            good = ARRAY_PUSH(changes->gone, known->list.items[i].key);
        else if (order > 0 || !is_unchanged(&known->list.items[i], &listing->files.items[j]))
            good = ARRAY_PUSH(changes->to_read, listing->files.items[j]);
        i += order <= 0;
        j += order >= 0;
    }
    return good;
}

/* 1 if the files are all there. Those that have changed are to be read. */
static int examine_files(const struct js_archive *archive, const struct known_files *known,
                         struct changes *changes)
{
    for (size_t i = 0; i < known->list.count; i++) {
        const struct known_file *was = &known->list.items[i];
        /* Segments come and go whole, which changes their folder. */
        if (names_find(&changes->old_tails, was->key) >= 0 ||
            (was->stamp && family_name_of(was->key).role == ROLE_JOINED))
            continue;
        const char *path = visit_path(archive, was->key, &changes->memory);
        if (!path)
            return -ENOMEM;
        struct stored_file file = archive_examine(archive, path);
        file.folder = *was->folder ? was->folder : NULL;
        if (!S_ISREG(file.mode))
            return 0;
        if (!is_unchanged(was, &file) && !ARRAY_PUSH(changes->to_read, file))
            return -ENOMEM;
    }
    return 1;
}

static bool take_range(struct database *database, const char *from, const char *to,
                       struct known_files *known, struct arena *memory)
{
    return from && to &&
           take_known(database,
                      database_query(
                          database, KNOWN "WHERE kind = ? AND path >= ? AND path < ? ORDER BY path",
                          "itt", (int64_t)FILE_SAMPLES, from, to),
                      known, memory);
}

/* The files that the index has in a folder's tail. '0' is the character after '/'. */
static bool take_tail(struct database *database, const struct known_file *folder,
                      struct known_files *known, struct arena *memory)
{
    const char *tail = folder->folder;
    if (*folder->key)
        return take_range(database, arena_printf(memory, "%s/%s", folder->key, tail),
                          arena_printf(memory, "%s0", folder->key), known, memory);
    return take_range(database, tail, "archive/", known, memory) &&
           take_range(database, strcmp(tail, "archive0") > 0 ? tail : "archive0", "\xff", known,
                      memory);
}

/* Moves the files to changes->tails. */
static bool keep_tail(const struct known_file *folder, struct listing *tail,
                      struct changes *changes)
{
    const char *name = basename(folder->key);
    for (size_t i = 0; i < tail->files.count; i++) {
        struct stored_file *file = &tail->files.items[i];
        file->folder = *name && !text_equal(folder->key, "archive") ? name : NULL;
        file->path = arena_strdup(&changes->memory, file->path);
        if (!file->path || !ARRAY_PUSH(changes->tails.files, *file))
            return false;
    }
    return true;
}

/* 1 if no more than its tail has changed. */
static int examine_tail(struct visit *visit, const struct known_file *was, bool tars_only,
                        struct stored_file folder, struct changes *changes)
{
    struct folder_contents contents = {was->folder, was->checksum};
    struct listing tail = {0};
    struct known_files known = {0};
    bool good = take_tail(visit->database, was, &known, &changes->memory);
    int result = good ? folder_list_tail(folder.path, tars_only, &contents, &tail) : -ENOMEM;
    if (result > 0) {
        struct known_file now = {was->key, arena_strdup(&changes->memory, contents.tail),
                                 file_stamp(&folder), contents.before};
        good = now.folder && keep_tail(was, &tail, changes) &&
               compare_files(visit->inventory->archive, &known, &tail, changes) &&
               ARRAY_PUSH(changes->tails.folders, folder) && ARRAY_PUSH(changes->grown.list, now);
        for (size_t i = 0; good && i < known.list.count; i++)
            good = names_add(&changes->old_tails, known.list.items[i].key) >= 0;
    }
    listing_free(&tail);
    free(known.list.items);
    return good ? result : -ENOMEM;
}

/* 1 if at most the folders' tails have changed. */
static int examine_folders(struct visit *visit, const struct known_files *known,
                           struct changes *changes)
{
    bool has_inner = false;
    for (size_t i = 0; i < known->list.count; i++)
        has_inner |= text_equal(known->list.items[i].key, "archive");
    int result = 1;
    for (size_t i = 0; result > 0 && i < known->list.count; i++) {
        const struct known_file *was = &known->list.items[i];
        const char *path = visit_path(visit->inventory->archive, was->key, &changes->memory);
        if (!path)
            return -ENOMEM;
        struct stored_file folder = stored_file_examine(path);
        if (!is_unchanged(was, &folder))
            result = examine_tail(visit, was, has_inner && !*was->key, folder, changes);
    }
    return result;
}

size_t changes_count_files(const struct changes *changes)
{
    return changes->n_known - changes->old_tails.list.count + changes->tails.files.count;
}

/* A file that comes, goes or is replaced changes its folder. One that grows is among the newest.
 * 1 if that was enough. */
static int look_quickly(struct visit *visit, struct changes *changes)
{
    struct database *database = visit->database;
    struct known_files folders = {0}, watched = {0};
    database_begin_reading(database);
    changes->n_known = (size_t)database_number(
        database, database_query(database, "SELECT n_files FROM about", ""));
    bool many = changes->n_known > FEW_FILES;
    bool good =
        !many || (take_kind(database, FILE_FOLDER, &folders, &changes->memory) &&
                  take_known(database,
                             database_query(database,
                                            KNOWN "WHERE newest UNION " KNOWN
                                                  "INDEXED BY watched_files WHERE watch_until > ?",
                                            "i", (int64_t)time(NULL) * NS_PER_SECOND),
                             &watched, &changes->memory));
    const struct js_archive *archive = visit->inventory->archive;
    int result = !good                ? -ENOMEM
                 : folders.list.count ? examine_folders(visit, &folders, changes)
                                      : 0;
    database_end_reading(database);
    if (result > 0)
        result = examine_files(archive, &watched, changes);
    if (result > 0) {
        changes->only_files = !changes->grown.list.count;
        visit->counts.n_files += changes_count_files(changes);
    }
    free(folders.list.items);
    free(watched.list.items);
    return result;
}

static bool folders_are_unchanged(const struct known_files *known, struct listing *listing)
{
    ARRAY_SORT(listing->folders, stored_file_order);
    bool same = known->list.count == listing->folders.count;
    for (size_t i = 0; same && i < known->list.count; i++)
        same = is_unchanged(&known->list.items[i], &listing->folders.items[i]);
    return same;
}

/* The index is read first, so that what another process adds meanwhile does not seem gone. */
static int look_at_all(struct visit *visit, struct changes *changes, struct js_error *error)
{
    const struct js_archive *archive = visit->inventory->archive;
    struct known_files folders = {0}, files = {0};
    database_begin_reading(visit->database);
    bool good = take_kind(visit->database, FILE_FOLDER, &folders, &changes->memory) &&
                take_kind(visit->database, FILE_SAMPLES, &files, &changes->memory);
    database_end_reading(visit->database);
    changes->to_read.count = changes->gone.count = 0;
    int result = archive->path ? archive_list(archive, archive->path, &changes->listing, error) : 0;
    if (!result && (!good || !compare_files(archive, &files, &changes->listing, changes)))
        result = error_no_memory(error);
    changes->only_files = folders_are_unchanged(&folders, &changes->listing);
    visit->counts.n_files += changes->listing.files.count;
    visit->lists_all = true;
    free(folders.list.items);
    free(files.list.items);
    return result;
}

int changes_find(struct visit *visit, struct changes *changes, struct js_error *error)
{
    *changes = (struct changes){.only_files = true};
    int result = visit->lists_all ? 0 : look_quickly(visit, changes);
    if (result < 0)
        return error_no_memory(error);
    return result ? 0 : look_at_all(visit, changes, error);
}

void changes_free(struct changes *changes)
{
    free(changes->to_read.items);
    free(changes->gone.items);
    free(changes->grown.list.items);
    listing_free(&changes->tails);
    names_free(&changes->old_tails);
    listing_free(&changes->listing);
    arena_free(&changes->memory);
}
