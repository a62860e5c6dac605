/* Finds the files of samples that have come, gone or changed, and reads them. */
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "reader/archive.h"
#include "reader/index/folder_tail.h"
#include "reader/index/visit.h"
#include "reader/input/files.h"
#include "reader/input/segments.h"
#include "reader/jobs/files.h"

enum {
    FEW_FILES = 400, /* examining them all takes about a millisecond */
    BATCH = 256, /* files stored at once: others wait little, and an interruption loses little */
    MOST_FILES_HELD = 2048
};

struct known_file {
    const char *key, *folder; /* for a folder, that and the checksum are its folder_contents */
    uint64_t stamp, checksum;
};

struct known_files {
    ARRAY(struct known_file) list;
};

struct changes {
    ARRAY(struct stored_file) to_read;
    ARRAY(const char *) gone;
    struct known_files grown; /* folders whose tails alone have changed, as they are now */
    struct listing tails;     /* those folders, and the files of their tails */
    struct names old_tails;   /* the files that the index has in them */
    struct listing listing;
    size_t n_known;
    bool only_files; /* the folders and their newest files are as the index has them */
    struct arena memory;
};

const char *visit_key(const struct js_archive *archive, const char *path)
{
    size_t length = archive->path ? strlen(archive->path) : 0;
    bool inside = length && text_starts(path, archive->path) &&
                  (!path[length] || path[length] == '/' || path[length - 1] == '/');
    return inside ? path + length + (path[length] == '/') : path;
}

const char *visit_path(const struct js_archive *archive, const char *key, struct arena *memory)
{
    const char *root = archive->path ? archive->path : "";
    return arena_printf(memory, "%s%s%s", root, !*key || text_ends(root, "/") ? "" : "/", key);
}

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

static size_t count_after(const struct changes *changes)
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
        visit->counts.n_files += count_after(changes);
    }
    free(folders.list.items);
    free(watched.list.items);
    return result;
}

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) : 0;
}

/* The last by name and the last modified, of each run of files that share a folder. */
static bool find_newest(const struct js_archive *archive, const struct listing *listing,
                        struct names *newest)
{
    const struct stored_file *files = listing->files.items;
    for (size_t i = 0, latest = 0; i < listing->files.count; i++) {
        size_t length = folder_length(files[i].path);
        latest = files[i].modified >= files[latest].modified ? i : latest;
        if (i + 1 < listing->files.count && folder_length(files[i + 1].path) == length &&
            strncmp(files[i].path, files[i + 1].path, length) == 0)
            continue;
        if (names_add(newest, visit_key(archive, files[i].path)) < 0 ||
            names_add(newest, visit_key(archive, files[latest].path)) < 0)
            return false;
        latest = i + 1;
    }
    return true;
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

static struct folder_contents contents_of(const struct listing *listing, const char *folder)
{
    const struct stored_file *files = listing->files.items;
    size_t length = strlen(folder) - text_ends(folder, "/"), low = 0, high = listing->files.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strncmp(files[middle].path, folder, length);
        if (order < 0 || (!order && (unsigned char)files[middle].path[length] < '/'))
            low = middle + 1;
        else
            high = middle;
    }
    struct folder_tally tally = {.contents.tail = ""};
    for (; low < listing->files.count && !strncmp(files[low].path, folder, length) &&
           files[low].path[length] == '/';
         low++)
        if (folder_length(files[low].path) == length)
            folder_tally_add(&tally, files[low].path + length + 1, files[low].inode);
    return tally.contents;
}

static void mark_newest(struct visit *visit, const struct listing *listing)
{
    struct names newest = {0};
    if (!find_newest(visit->inventory->archive, listing, &newest))
        database_fail(visit->database, SQLITE_NOMEM);
    for (size_t i = 0; i < newest.list.count; i++)
        database_run(visit->database, "UPDATE files SET newest = 1 WHERE kind = ? AND path = ?",
                     "it", (int64_t)FILE_SAMPLES, newest.list.items[i]);
    names_free(&newest);
}

static void store_folder(struct database *database, const struct known_file *folder)
{
    database_run(database,
                 "INSERT OR REPLACE INTO files (kind, path, folder, stamp, checksum) "
                 "VALUES (?, ?, ?, ?, ?)",
                 "ittii", (int64_t)FILE_FOLDER, folder->key, folder->folder, (int64_t)folder->stamp,
                 (int64_t)folder->checksum);
}

/* Last, since it says that all of their files are in the index. */
static void store_all_folders(struct visit *visit, const struct listing *listing)
{
    struct database *database = visit->database;
    database_run(database, "DELETE FROM files WHERE kind = ?", "i", (int64_t)FILE_FOLDER);
    for (size_t i = 0; i < listing->folders.count; i++) {
        const struct stored_file *folder = &listing->folders.items[i];
        struct folder_contents contents = contents_of(listing, folder->path);
        database_guard(database, folder);
        store_folder(database,
                     &(struct known_file){visit_key(visit->inventory->archive, folder->path),
                                          contents.tail, file_stamp(folder), contents.before});
    }
    database_run(database, "UPDATE files SET newest = 0 WHERE newest", "");
    mark_newest(visit, listing);
    database_run(database, "UPDATE about SET n_files = ?", "i", (int64_t)listing->files.count);
}

static void store_grown_folders(struct visit *visit, const struct changes *changes)
{
    const struct listing *tails = &changes->tails;
    struct database *database = visit->database;
    for (size_t i = 0; i < changes->grown.list.count; i++) {
        database_guard(database, &tails->folders.items[i]);
        store_folder(database, &changes->grown.list.items[i]);
    }
    for (size_t i = 0; i < changes->old_tails.list.count; i++)
        database_run(database, "UPDATE files SET newest = 0 WHERE kind = ? AND path = ?", "it",
                     (int64_t)FILE_SAMPLES, changes->old_tails.list.items[i]);
    mark_newest(visit, tails);
    database_run(database, "UPDATE about SET n_files = ?", "i", (int64_t)count_after(changes));
}

static size_t end_of_file(const struct sources *sources, size_t first)
{
    size_t end = first + 1;
    while (end < sources->list.count && sources->list.items[end]->member)
        end++;
    return end;
}

static void store_batch(struct visit *visit, const struct stored_file *files,
                        const struct sources *sources)
{
    for (size_t first = 0, end; first < sources->list.count; first = end, files++) {
        const char *key = visit_key(visit->inventory->archive, files->path);
        end = end_of_file(sources, first);
        store_sources(visit->database, key, files, sources->list.items + first, end - first);
    }
}

static bool has_kept_samples(const struct source *source)
{
    for (size_t i = 0; i < source->chapters.count; i++)
        for (size_t j = 0; j < source->chapters.items[i]->stretches.count; j++)
            if (source->chapters.items[i]->stretches.items[j].fragment)
                return true;
    return false;
}

/* Moves to the inventory the files that it should not, or cannot, take from the index. */
static bool hand_over(struct visit *visit, struct sources *sources, bool all)
{
    struct inventory *inventory = visit->inventory;
    for (size_t first = 0, end; first < sources->list.count; first = end) {
        bool hold = all || !sources->list.items[first]->stamp;
        end = end_of_file(sources, first);
        for (size_t i = first; i < end; i++) {
            hold |= has_kept_samples(sources->list.items[i]);
            if (visit->only_storing)
                problems_append(&visit->problems, &sources->list.items[i]->problems);
        }
        if (!hold || visit->only_storing)
            continue;
        if (names_add(&visit->superseded,
                      visit_key(inventory->archive, sources->list.items[first]->path)) < 0)
            return false;
        for (size_t i = first; i < end; i++) {
            if (!ARRAY_PUSH(inventory->sources.list, sources->list.items[i]))
                return false;
            sources->list.items[i] = NULL;
        }
    }
    return true;
}

static int apply(struct visit *visit, const struct changes *changes, struct js_error *error)
{
    struct database *database = visit->database;
    atomic_llong budget = KEEP_BUDGET;
    struct scan_options options = {&visit->inventory->jobs, &budget, false};
    size_t n_files = changes->to_read.count;
    int result = 0;
    for (size_t done = 0; !result && !database->failure && (!done || done < n_files);
         done += BATCH) {
        const struct stored_file *files = n_files ? changes->to_read.items + done : NULL;
        size_t count = n_files - done < BATCH ? n_files - done : BATCH;
        struct sources sources = {0};
        result = scan_files(files, count, &options, visit->inventory->archive, &sources, error);
        if (!result) {
            database_begin_writing(database);
            for (size_t i = 0; !done && i < changes->gone.count; i++)
                forget_file(database, FILE_SAMPLES, changes->gone.items[i], false);
            if (files)
                store_batch(visit, files, &sources);
            if (visit->lists_all && done + count == n_files)
                store_all_folders(visit, &changes->listing);
            else if (done + count == n_files)
                store_grown_folders(visit, changes);
            bool stored = database_end_writing(database);
            if (!hand_over(visit, &sources, !stored || n_files <= MOST_FILES_HELD))
                result = error_no_memory(error);
        }
        sources_free(&sources);
        if (visit->only_storing && !database->writable)
            break;
    }
    for (size_t i = 0; !result && i < changes->gone.count; i++)
        if (names_add(&visit->superseded, changes->gone.items[i]) < 0)
            result = error_no_memory(error);
    visit->counts.n_read += n_files;
    visit->counts.n_gone += changes->gone.count;
    return result;
}

int visit_refresh_samples(struct visit *visit, struct js_error *error)
{
    struct changes changes = {.only_files = true};
    int result = visit->lists_all ? 0 : look_quickly(visit, &changes);
    if (result < 0)
        result = error_no_memory(error);
    else
        result = result ? 0 : look_at_all(visit, &changes, error);
    if (!result && (changes.to_read.count || changes.gone.count || !changes.only_files))
        result = apply(visit, &changes, error);
    free(changes.to_read.items);
    free(changes.gone.items);
    free(changes.grown.list.items);
    listing_free(&changes.tails);
    names_free(&changes.old_tails);
    listing_free(&changes.listing);
    arena_free(&changes.memory);
    return result;
}
