/* The index's SQLite file. Failures are sticky: after one, statements do nothing and give no rows,
 * so that callers need only look at the end. */
#ifndef READER_INDEX_DATABASE_H
#define READER_INDEX_DATABASE_H

#include <sqlite3.h>

#include "reader/index/place.h"
#include "store/folder.h"

enum file_kind {
    FILE_FOLDER,
    FILE_SAMPLES,
    FILE_ACCOUNTING
};

struct database {
    struct index_place place;
    sqlite3 *handle;
    bool writable;
    int failure;        /* an SQLite code */
    int write_failure;  /* why it is not writable */
    int64_t generation; /* changes when it is emptied */
    int patience;       /* milliseconds to wait for another writer */
    ARRAY(struct prepared) statements;
};

/* 1: *database is set. 0: there is none to be had, and *error says why. It fails only if a file
 * that was asked for is something else, or memory runs out. */
int database_open(const struct js_archive *archive, bool may_share, struct database **database,
                  struct js_error *error);
void database_close(struct database *database);

void database_fail(struct database *database, int code);
bool database_is_damaged(const struct database *database);

/* Empties it in place, which is safe while others have it open. False if that failed. */
bool database_reset(struct database *database);

/* Transactions. The ends return whether all went well. A write that fails, but for damage, only
 * makes the database read-only. */
void database_begin_reading(struct database *database);
bool database_end_reading(struct database *database);
void database_begin_writing(struct database *database);
bool database_end_writing(struct database *database);

/* `sql` must be a constant. A letter of `types` for each argument: i for int64_t, t for text, and
 * b for a pointer and a size_t. They must last while rows are read. */
sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...);
bool database_row(struct database *database, sqlite3_stmt *statement);
#define database_run(database, ...) \
    ((void)database_row(database, database_query(database, __VA_ARGS__)))

/* The first column of the first row; 0 if there is none. */
int64_t database_number(struct database *database, sqlite3_stmt *statement);
const char *database_text(sqlite3_stmt *statement, int column); /* never NULL */

/* So that nobody can read in the index what they may not read in the file. */
void database_guard(struct database *database, const struct stored_file *file);

#endif
