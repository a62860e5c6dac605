/* Reads the accounting files that are new or have changed. Of one that grew, only the new rows. */
#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <unistd.h>

#include "reader/core/archive.h"
#include "reader/index/visit.h"
#include "reader/input/files.h"
#include "reader/runs/files.h"

/* A file gives other records under other options or in another time zone, so each way of reading
 * it has its own key. */
static const char *describe_reading(const struct js_archive *archive, struct arena *memory)
{
    const char *zone = getenv("TZ");
    struct stored_file system_zone = stored_file_examine("/etc/localtime");
    if (!zone)
        zone = arena_printf(memory, "%" PRIu64 " %" PRId64, system_zone.size, system_zone.modified);
    return zone ? arena_printf(memory, "%s %s %s", zone,
                               archive->accounting.dates ? archive->accounting.dates : "",
                               archive->accounting.columns ? archive->accounting.columns : "")
                : NULL;
}

static bool add_keys(struct visit *visit)
{
    const struct js_archive *archive = visit->inventory->archive;
    struct arena *memory = &visit->files.memory;
    const char *reading = describe_reading(archive, memory);
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        *here = '\0';
    for (size_t i = 0; reading && i < visit->files.list.count; i++) {
        const struct ledger_file *file = &visit->files.list.items[i];
        const char *path = visit_key(archive, file->stored.path);
        bool from_here = path == file->stored.path && *path != '/';
        const char *key = arena_printf(memory, "%s%s%s\n%s", from_here ? here : "",
                                       from_here ? "/" : "", path, reading);
        ssize_t number = key ? names_add(&visit->accounting_keys, key) : -1;
        if (number < 0 ||
            ((size_t)number == visit->accounting.count &&
             !ARRAY_PUSH(visit->accounting, (struct visited_accounting){.file = file})))
            return false;
    }
    return reading;
}

void visit_look_up_accounting(struct visit *visit)
{
    for (size_t i = 0; i < visit->accounting.count; i++)
        visit->accounting.items[i].id = 0;
    sqlite3_stmt *rows = database_query(
        visit->database, "SELECT path, id, stamp, resume, checksum FROM files WHERE kind = ?", "i",
        (int64_t)FILE_ACCOUNTING);
    while (visit->accounting.count && database_row(visit->database, rows)) {
        ssize_t number = names_find(&visit->accounting_keys, database_text(rows, 0));
        if (number < 0)
            continue;
        struct visited_accounting *known = &visit->accounting.items[number];
        known->id = sqlite3_column_int64(rows, 1);
        known->stamp = sqlite3_column_int64(rows, 2);
        known->resume = sqlite3_column_int64(rows, 3);
        known->checksum = sqlite3_column_int64(rows, 4);
    }
}

struct update {
    bool appends;
    uint64_t resume;
    uint32_t checksum;
    struct ledger ledger;
};

/* 1 if the file could be read. */
static int read_changes(const struct js_archive *archive, const struct visited_accounting *known,
                        size_t number, struct update *update, struct js_error *error)
{
    struct bytes bytes = {0};
    int result = archive_read(archive, known->file->stored.path, &bytes, NULL, error);
    size_t size = result ? 0 : bytes.size;
    size_t before = known->id && (size_t)known->resume <= size ? (size_t)known->resume : 0;
    uint32_t checksum = before ? libdeflate_crc32(0, bytes.data, before) : 0;
    update->appends = before && checksum == known->checksum;
    update->checksum = size ? libdeflate_crc32(checksum, bytes.data + before, size - before) : 0;
    update->resume = update->appends ? before : 0;
    free(bytes.data);
    if (result == -EREMOTEIO)
        return result;
    result =
        ledger_read_file(archive, known->file, number, &update->resume, &update->ledger, error);
    if (update->resume != size) /* its last row is unfinished, or it is compressed */
        update->resume = 0;
    return result;
}

static bool store_update(struct database *database, const char *key,
                         const struct visited_accounting *known, struct update *update)
{
    const struct stored_file *file = &known->file->stored;
    database_begin_writing(database);
    database_guard(database, file);
    int64_t id = known->id, stamp = (int64_t)file_stamp(file);
    if (update->appends) {
        database_run(database,
                     "UPDATE files SET stamp = ?, resume = ?, checksum = ? "
                     "WHERE id = ? AND resume = ?",
                     "iiiii", stamp, (int64_t)update->resume, (int64_t)update->checksum, id,
                     known->resume);
        if (!sqlite3_changes(database->handle)) /* another process came first */
            id = 0;
    } else {
        forget_file(database, FILE_ACCOUNTING, key, true);
        database_run(
            database,
            "INSERT INTO files (kind, path, stamp, resume, checksum) VALUES (?, ?, ?, ?, ?)",
            "itiii", (int64_t)FILE_ACCOUNTING, key, stamp, (int64_t)update->resume,
            (int64_t)update->checksum);
        id = sqlite3_last_insert_rowid(database->handle);
    }
    if (id)
        store_records(database, id, &update->ledger, file->path);
    return database_end_writing(database) && id;
}

/* Its rows come after those that the index has. */
static bool hold(struct ledger *ledger, const struct ledger *more)
{
    problems_append(&ledger->problems, &more->problems);
    for (size_t i = 0; i < more->entries.count; i++) {
        const struct ledger_entry *entry = &more->entries.items[i];
        if (!ledger_add(ledger, &entry->record, entry->file, SIZE_MAX / 2 + entry->row))
            return false;
    }
    return !ledger->problems.out_of_memory;
}

static int refresh_file(struct visit *visit, size_t number, struct js_error *error)
{
    struct visited_accounting *known = &visit->accounting.items[number];
    known->in_index =
        known->id && known->stamp && (uint64_t)known->stamp == file_stamp(&known->file->stored);
    if (known->in_index)
        return 0;
    struct update update = {0};
    int result = read_changes(visit->inventory->archive, known, number, &update, error);
    bool stored =
        result > 0 &&
        store_update(visit->database, visit->accounting_keys.list.items[number], known, &update);
    known->in_index = stored || (result > 0 && update.appends);
    visit->counts.n_read++;
    if (visit->only_storing)
        problems_append(&visit->problems, &update.ledger.problems);
    else if (result >= 0 && !stored && !hold(&visit->inventory->ledger, &update.ledger))
        result = error_no_memory(error);
    ledger_free(&update.ledger);
    return result < 0 ? result : 0;
}

/* Questions leave them be, since the next one may name those files again. */
static void remove_other_files(struct visit *visit)
{
    struct database *database = visit->database;
    struct names others = {0};
    database_begin_writing(database);
    sqlite3_stmt *rows = database_query(database, "SELECT path FROM files WHERE kind = ?", "i",
                                        (int64_t)FILE_ACCOUNTING);
    while (database_row(database, rows))
        if (names_find(&visit->accounting_keys, database_text(rows, 0)) < 0 &&
            names_add(&others, database_text(rows, 0)) < 0)
            database_fail(database, SQLITE_NOMEM);
    for (size_t i = 0; i < others.list.count; i++)
        forget_file(database, FILE_ACCOUNTING, others.list.items[i], false);
    database_end_writing(database);
    visit->counts.n_gone += others.list.count;
    names_free(&others);
}

int visit_refresh_accounting(struct visit *visit, struct js_error *error)
{
    int result = ledger_list_files(visit->inventory->archive, &visit->files, error);
    if (!result && !add_keys(visit))
        result = error_no_memory(error);
    if (!result && visit->only_storing)
        remove_other_files(visit);
    if (result < 0 || !visit->accounting.count)
        return result;
    database_begin_reading(visit->database);
    visit_look_up_accounting(visit);
    database_end_reading(visit->database);
    for (size_t i = 0; !result && !visit->database->failure && i < visit->accounting.count; i++)
        result = refresh_file(visit, i, error);
    visit->counts.n_files += visit->accounting.count;
    return result;
}
