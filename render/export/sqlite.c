#include <sqlite3.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "render/export/export.h"
#include "render/format/spell.h"
#include "render/job/facts.h"

/* A value has no declared type: SQLite would round one of 2^63 or more, which is kept as text. */
static const char schema[] =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
    "CREATE TABLE job (job TEXT, run INTEGER, start REAL, end REAL, running INTEGER, align TEXT);"
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);"
    "CREATE TABLE hosts (host TEXT PRIMARY KEY, full_name TEXT, start REAL, end REAL);"
    "CREATE TABLE marks (host TEXT REFERENCES hosts, time REAL, kind TEXT, text TEXT);"
    "CREATE TABLE series (id INTEGER PRIMARY KEY, host TEXT REFERENCES hosts, type TEXT,"
    " device TEXT, key TEXT, kind TEXT, unit TEXT, bound TEXT, coverage REAL, shared INTEGER);"
    "CREATE TABLE samples (series INTEGER REFERENCES series, step INTEGER, time REAL, value,"
    " after_unknown INTEGER, PRIMARY KEY (series, step)) WITHOUT ROWID;"
    "CREATE VIEW data AS SELECT time, host, type, device, key, value"
    " FROM series JOIN samples ON samples.series = series.id;";

static const char ending[] = "CREATE INDEX series_by_key ON series (type, key); COMMIT;";

enum table_name {
    JOB,
    FACTS,
    HOSTS,
    MARKS,
    SERIES,
    SAMPLES,
    N_TABLES
};

static const char *const insertions[N_TABLES] = {
    [JOB] = "INSERT INTO job VALUES (?, ?, ?, ?, ?, ?)",
    [FACTS] = "INSERT INTO facts VALUES (?, ?)",
    [HOSTS] = "INSERT INTO hosts VALUES (?, ?, ?, ?)",
    [MARKS] = "INSERT INTO marks VALUES (?, ?, ?, ?)",
    [SERIES] = "INSERT INTO series VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [SAMPLES] = "INSERT INTO samples VALUES (?, ?, ?, ?, ?)",
};

struct database {
    sqlite3 *connection;
    sqlite3_stmt *statements[N_TABLES];
    const char *name;
    uint64_t n_series;
    int status; /* SQLite's, of the first failure */

    sqlite3_stmt *row; /* that is being filled */
    int n_bound;
};

static void note(struct database *to, int status)
{
    if (!to->status && status != SQLITE_DONE)
        to->status = status;
}

static int check(const struct database *to, struct js_error *error)
{
    if (!to->status)
        return 0;
    return error_set(error, EIO, "cannot write %s: %s", to->name, sqlite3_errstr(to->status));
}

static void start_row(struct database *to, enum table_name table)
{
    to->row = to->statements[table];
    to->n_bound = 0;
}

static void put_text(struct database *to, const char *text)
{
    note(to, sqlite3_bind_text(to->row, ++to->n_bound, text, -1, SQLITE_STATIC));
}

static void put_number(struct database *to, double number)
{
    note(to, sqlite3_bind_double(to->row, ++to->n_bound, number));
}

static void put_count(struct database *to, uint64_t count)
{
    if (count <= INT64_MAX) {
        note(to, sqlite3_bind_int64(to->row, ++to->n_bound, (sqlite3_int64)count));
        return;
    }
    char *digits = sqlite3_mprintf("%llu", (unsigned long long)count);
    note(to, digits ? sqlite3_bind_text(to->row, ++to->n_bound, digits, -1, sqlite3_free)
                    : SQLITE_NOMEM);
}

static void end_row(struct database *to)
{
    if (!to->status)
        note(to, sqlite3_step(to->row));
    sqlite3_reset(to->row);
}

static void add_series(struct database *to, const struct export_host *host,
                       const struct js_table *table, size_t device, size_t index)
{
    const struct js_series *series = js_table_series(table, device, index);
    const struct js_key *key = js_table_key(table, index);
    const struct js_table_info *info = js_table_get_info(table);
    const char *const texts[] = {
        host->info->name, info->type, js_table_device(table, device), key->name,
        export_kind(key), key->unit,  spell_bound(series->bound)};
    start_row(to, SERIES);
    put_count(to, ++to->n_series);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        put_text(to, texts[i]);
    put_number(to, series->coverage);
    put_count(to, info->shared);
    end_row(to);
    for (size_t row = 0; row < host->n_times; row++) {
        start_row(to, SAMPLES);
        put_count(to, to->n_series);
        put_count(to, row);
        put_number(to, export_seconds(host->times[row]));
        if (series->states[row] == JS_ABSENT)
            put_text(to, NULL);
        else
            put_count(to, series->values[row]);
        put_count(to, series->states[row] == JS_PRESENT_AFTER_UNKNOWN);
        end_row(to);
    }
    js_table_release_pages(table);
}

static int add_host(void *context, const struct export_host *host, struct js_error *error)
{
    struct database *to = context;
    start_row(to, HOSTS);
    put_text(to, host->info->name);
    put_text(to, host->info->full_name);
    put_number(to, export_seconds(host->info->start));
    put_number(to, export_seconds(host->info->end));
    end_row(to);
    const struct js_mark *mark;
    for (size_t i = 0; (mark = js_host_mark(host->host, i)); i++) {
        start_row(to, MARKS);
        put_text(to, host->info->name);
        put_number(to, export_seconds(mark->time));
        put_text(to, mark->kind);
        put_text(to, mark->text);
        end_row(to);
    }
    for (size_t i = 0; i < host->n_tables; i++) {
        const struct js_table_info *info = js_table_get_info(host->tables[i]);
        for (size_t device = 0; device < info->n_devices; device++)
            for (size_t key = 0; key < info->n_keys; key++)
                add_series(to, host, host->tables[i], device, key);
    }
    return check(to, error);
}

static void add_job(struct database *to, const struct export *export)
{
    const struct js_run_info *run = js_run_get_info(export->run);
    const struct fact *fact;
    start_row(to, JOB);
    put_text(to, run->job);
    put_count(to, run->number);
    put_number(to, export_seconds(run->start));
    put_number(to, export_seconds(run->end));
    put_count(to, run->running);
    put_text(to, export_alignments[export->align]);
    end_row(to);
    for (size_t i = 0; (fact = fact_at(FACTS_ALL, i)); i++) {
        if (!js_run_fact(export->run, fact->name))
            continue;
        start_row(to, FACTS);
        put_text(to, fact->name);
        put_text(to, js_run_fact(export->run, fact->name));
        end_row(to);
    }
}

static int write_database(struct export *export, const char *path, bool is_temporary,
                          struct js_error *error)
{
    struct database to = {.name =
                              is_temporary ? "a temporary file (see TMPDIR)" : export->output.name};
    /* Nobody else has the file yet, and cluster file systems often have no locks. */
    note(&to, sqlite3_open_v2(path, &to.connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                              "unix-none"));
    if (is_temporary)
        unlink(path);
    if (!to.status)
        note(&to, sqlite3_exec(to.connection, schema, NULL, NULL, NULL));
    for (size_t i = 0; i < N_TABLES && !to.status; i++)
        note(&to, sqlite3_prepare_v2(to.connection, insertions[i], -1, &to.statements[i], NULL));
    if (!to.status)
        add_job(&to, export);
    int result = to.status ? 0 : export_each_host(export, add_host, &to, error);
    for (size_t i = 0; i < N_TABLES; i++)
        sqlite3_finalize(to.statements[i]);
    if (!result && !to.status)
        note(&to, sqlite3_exec(to.connection, ending, NULL, NULL, NULL));
    note(&to, sqlite3_close(to.connection));
    return result < 0 ? result : check(&to, error);
}

/* SQLite cannot write to a pipe, and before 3.36 it need not have sqlite3_serialize(). */
int export_sqlite(struct export *export, struct js_error *error)
{
    if (export->output.path)
        return write_database(export, export->output.path, false, error);
    char path[PATH_MAX], block[1 << 16];
    int fd = file_open_temporary(NULL, path, error);
    if (fd < 0)
        return fd;
    int result = write_database(export, path, true, error);
    for (ssize_t got; !result && (got = read(fd, block, sizeof block));) {
        if (got < 0)
            result = error_from_errno(error, path);
        else
            fwrite(block, 1, (size_t)got, export->output.stream);
    }
    close(fd);
    return result;
}
