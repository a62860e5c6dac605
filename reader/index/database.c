#include "reader/index/database.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "reader/core/archive.h"

/* Raise the number whenever a table, a piece, or what a scan or a summary finds has changed. */
#define VERSION_TEXT PACKAGE_VERSION " 3"
#define APPLICATION_ID 1246972248 /* "JSIX" */
#define QUOTE(word) #word
#define QUOTE_VALUE(macro) QUOTE(macro)

enum {
    READER_PATIENCE = 20000,
    WRITER_PATIENCE = 2000
};

struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
};

/*
 * A piece is what was found in one file of samples or member of a tar file, or some records of
 * accounting. The other tables only say which pieces a question needs; runs are never stored.
 */
static const char schema[] = "PRAGMA application_id = " QUOTE_VALUE(
    APPLICATION_ID) ";"
                    "CREATE TABLE about (version TEXT, generation INT, n_files INT);"
                    "INSERT INTO about VALUES ('" VERSION_TEXT "', random(), 0);"

                    "CREATE TABLE files (id INTEGER PRIMARY KEY AUTOINCREMENT, kind INT, path "
                    "TEXT, folder TEXT,"
                    "  stamp INT, newest INT DEFAULT 0, watch_until INT DEFAULT 0, resume INT, "
                    "checksum INT,"
                    "  UNIQUE (kind, path));"
                    "CREATE INDEX newest_files ON files (id) WHERE newest;"
                    "CREATE INDEX watched_files ON files (watch_until);"

                    "CREATE TABLE pieces (id INTEGER PRIMARY KEY AUTOINCREMENT, file INT, troubled "
                    "INT,"
                    "  since INT, until INT, data BLOB);"
                    "CREATE INDEX pieces_of_files ON pieces (file);"
                    "CREATE INDEX troubled_pieces ON pieces (until, since) WHERE troubled;"

                    "CREATE TABLE mentions (job TEXT, kind INT, piece INT,"
                    "  PRIMARY KEY (job, kind, piece)) WITHOUT ROWID;"

                    /* No run of the job lies outside these times, unless it is `unended`. They last
                     * under 2^`scale` nanoseconds, which bounds the search for those that touch a
                     * period. */
                    "CREATE TABLE jobs (job TEXT PRIMARY KEY, since INT, until INT, scale INT, "
                    "unended INT)"
                    "  WITHOUT ROWID;"
                    "CREATE INDEX jobs_by_time ON jobs (scale, since, until);"
                    "CREATE INDEX unended_jobs ON jobs (since) WHERE unended > 0;"

                    "CREATE TABLE days (host TEXT, day INT, piece INT, starts_jobs INT,"
                    "  PRIMARY KEY (host, day, piece)) WITHOUT ROWID;"
                    "CREATE TABLE hosts (host TEXT, full_name TEXT, PRIMARY KEY (host, full_name)) "
                    "WITHOUT ROWID;"

                    "CREATE TABLE summaries (job TEXT, run INT, inputs INT, data BLOB, UNIQUE "
                    "(job, run));";

void database_fail(struct database *database, int code)
{
    if (!database->failure && code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
        database->failure = code;
}

/* A plain error is a missing table or column, since the statements are sound. */
bool database_is_damaged(const struct database *database)
{
    int code = database->failure;
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
           code == SQLITE_CONSTRAINT;
}

static void execute(struct database *database, const char *sql)
{
    if (!database->failure)
        database_fail(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    for (size_t i = 0; i < database->statements.count; i++)
        if (database->statements.items[i].sql == sql)
            return database->statements.items[i].statement;
    sqlite3_stmt *statement = NULL;
    database_fail(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL));
    if (statement && !ARRAY_PUSH(database->statements, (struct prepared){sql, statement})) {
        database_fail(database, SQLITE_NOMEM);
        sqlite3_finalize(statement);
        return NULL;
    }
    return statement;
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = database->failure ? NULL : prepare(database, sql);
    if (!statement)
        return NULL;
    sqlite3_reset(statement);
    va_list arguments;
    va_start(arguments, types);
    for (int i = 1; *types; i++, types++) {
        int code;
        if (*types == 'i') {
            code = sqlite3_bind_int64(statement, i, va_arg(arguments, int64_t));
        } else if (*types == 't') {
            code = sqlite3_bind_text(statement, i, va_arg(arguments, const char *), -1, NULL);
        } else {
            const void *data = va_arg(arguments, const void *);
            code = sqlite3_bind_blob64(statement, i, data, va_arg(arguments, size_t), NULL);
        }
        database_fail(database, code);
    }
    va_end(arguments);
    return statement;
}

bool database_row(struct database *database, sqlite3_stmt *statement)
{
    if (database->failure)
        return false;
    int code = sqlite3_step(statement);
    database_fail(database, code);
    return code == SQLITE_ROW;
}

int64_t database_number(struct database *database, sqlite3_stmt *statement)
{
    int64_t number = database_row(database, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return number;
}

const char *database_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

static int64_t read_generation(struct database *database)
{
    return database_number(
        database, database_query(database, "SELECT generation FROM about WHERE version = ?", "t",
                                 VERSION_TEXT));
}

static void begin(struct database *database, const char *sql)
{
    execute(database, sql);
    if (read_generation(database) != database->generation)
        database_fail(database, SQLITE_ABORT);
}

static bool end(struct database *database)
{
    for (size_t i = 0; i < database->statements.count; i++)
        sqlite3_reset(database->statements.items[i].statement);
    execute(database, "COMMIT");
    if (!sqlite3_get_autocommit(database->handle))
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return !database->failure;
}

void database_begin_reading(struct database *database)
{
    begin(database, "BEGIN");
}

bool database_end_reading(struct database *database)
{
    return end(database);
}

void database_begin_writing(struct database *database)
{
    if (!database->writable)
        database_fail(database, database->write_failure);
    sqlite3_busy_timeout(database->handle, database->patience);
    begin(database, "BEGIN IMMEDIATE");
}

bool database_end_writing(struct database *database)
{
    bool written = end(database);
    sqlite3_busy_timeout(database->handle, READER_PATIENCE);
    if (!written && !database_is_damaged(database) && database->failure != SQLITE_ABORT) {
        database->writable = false;
        database->write_failure = database->failure;
        database->failure = 0;
    }
    return written;
}

static int64_t count_tables(struct database *database)
{
    return database_number(database,
                           database_query(database, "SELECT count(*) FROM sqlite_master", ""));
}

static void create_if_empty(struct database *database)
{
    if (!count_tables(database)) {
        /* Empty tables are not worth waiting for the disk. */
        execute(database, "PRAGMA synchronous = OFF; BEGIN IMMEDIATE");
        if (!count_tables(database))
            execute(database, schema);
        end(database);
    }
    execute(database, "PRAGMA synchronous = NORMAL");
    database->generation = read_generation(database);
    if (!database->generation)
        database_fail(database, SQLITE_CORRUPT);
}

static void forget_statements(struct database *database)
{
    while (database->statements.count)
        sqlite3_finalize(database->statements.items[--database->statements.count].statement);
}

bool database_reset(struct database *database)
{
    if (!database->writable)
        return false;
    forget_statements(database);
    database->failure = 0;
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_RESET_DATABASE, 1, NULL);
    execute(database, "VACUUM");
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_RESET_DATABASE, 0, NULL);
    create_if_empty(database);
    return !database->failure;
}

static void give_bit_length(sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
    (void)n_arguments;
    int64_t number = sqlite3_value_int64(arguments[0]);
    sqlite3_result_int(context, number > 0 ? 64 - __builtin_clzll((uint64_t)number) : 0);
}

/* Whether the file is an index or empty, as far as the bytes at its start say. */
static bool is_ours(struct database *database)
{
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;
    unsigned char id[4];
    sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (!file || !file->pMethods || file->pMethods->xFileSize(file, &size) != SQLITE_OK)
        return false;
    return !size || (file->pMethods->xRead(file, id, sizeof id, 68) == SQLITE_OK &&
                     memcmp(id, "JSIX", sizeof id) == 0);
}

/* The journal is the plain kind: a write-ahead log works neither over NFS nor for mere readers. */
static int open_at(struct database *database, struct js_error *error)
{
    const struct index_place *place = &database->place;
    int flags =
        place->read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    database->failure =
        sqlite3_open_v2(place->path, &database->handle, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (!database->failure) {
        database->writable = !sqlite3_db_readonly(database->handle, "main");
        sqlite3_busy_timeout(database->handle, READER_PATIENCE);
        database_fail(database,
                      sqlite3_create_function(database->handle, "bit_length", 1, SQLITE_UTF8, NULL,
                                              give_bit_length, NULL, NULL));
        execute(database, "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON;"
                          "PRAGMA secure_delete = OFF; PRAGMA cache_size = -32768");
        create_if_empty(database);
    }
    if (database_is_damaged(database) && place->asked_for && !is_ours(database))
        return error_set(error, EEXIST, "%s: it is not an index, so it is left alone", place->path);
    if (!database->failure || (database_is_damaged(database) && database_reset(database)))
        return 1;
    error_format(error, EIO, "%s: %s", place->path, sqlite3_errstr(database->failure));
    forget_statements(database);
    sqlite3_close(database->handle);
    database->handle = NULL;
    return 0;
}

int database_open(const struct js_archive *archive, bool may_share, struct database **database,
                  struct js_error *error)
{
    if (text_equal(archive->index, "none")) {
        error_format(error, EINVAL, "the index is switched off");
        return 0;
    }
    struct database *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->patience = WRITER_PATIENCE;
    made->write_failure = SQLITE_READONLY;
    int result = 0;
    error_format(error, ENOENT,
                 "there is no place for an index: the archive must be a folder, and either it or "
                 "$XDG_CACHE_HOME or $HOME must be yours");
    if (index_place_asked_for(archive, &made->place)) {
        result = open_at(made, error);
    } else {
        if (index_place_in_archive(archive, may_share, &made->place))
            result = open_at(made, error);
        if (!result && index_place_in_cache(archive, &made->place))
            result = open_at(made, error);
    }
    if (result > 0)
        *database = made;
    else
        database_close(made);
    return result;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    forget_statements(database);
    free(database->statements.items);
    sqlite3_close(database->handle);
    free(database);
}

void database_guard(struct database *database, const struct stored_file *file)
{
    struct stat status;
    if ((file->mode & S_IROTH) || database->failure)
        return;
    if (stat(database->place.path, &status) < 0) {
        database_fail(database, SQLITE_CANTOPEN);
        return;
    }
    bool same_group = (file->mode & S_IRGRP) && file->group == status.st_gid;
    mode_t too_open = status.st_mode & (same_group ? S_IRWXO : S_IRWXG | S_IRWXO);
    if (too_open && chmod(database->place.path, status.st_mode & 0777 & ~too_open) < 0)
        database_fail(database, SQLITE_PERM);
}
