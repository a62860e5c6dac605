/* Reads the files of samples that have come or changed, and brings the index up to date. */
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/changes.h"
#include "reader/index/folder_tail.h"
#include "reader/runs/files.h"

enum {
    BATCH = 256, /* files stored at once: others wait little, and an interruption loses little */
    MOST_FILES_HELD = 2048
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
    database_run(database, "UPDATE about SET n_files = ?", "i",
                 (int64_t)changes_count_files(changes));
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

/* Moves to the inventory the files that it should not, or cannot, take from the index. */
static bool hand_over(struct visit *visit, struct sources *sources, bool all)
{
    struct inventory *inventory = visit->inventory;
    for (size_t first = 0, end; first < sources->list.count; first = end) {
        bool hold = all || !sources->list.items[first]->stamp;
        end = end_of_file(sources, first);
        for (size_t i = first; i < end; i++) {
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
    struct scan_options options = {&visit->inventory->jobs, false};
    size_t n_files = changes->to_read.count;
    int result = 0;
    for (size_t done = 0; !result && !database->failure && (!done || done < n_files);
         done += BATCH) {
        const struct stored_file *files = n_files ? changes->to_read.items + done : NULL;
        size_t count = n_files - done < BATCH ? n_files - done : BATCH;
        struct sources sources = {0};
        result =
            scan_files(files, NULL, count, &options, visit->inventory->archive, &sources, error);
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
    struct changes changes;
    int result = changes_find(visit, &changes, error);
    if (!result && (changes.to_read.count || changes.gone.count || !changes.only_files))
        result = apply(visit, &changes, error);
    changes_free(&changes);
    return result;
}
