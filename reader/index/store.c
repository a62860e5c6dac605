#include "reader/index/store.h"

#include <stdio.h>
#include <stdlib.h>

#include "reader/runs/files.h"
#include "reader/runs/outline.h"

#define HOUR (3600 * NS_PER_SECOND)

/* A piece that is being added or removed. The same walk over it does either. */
struct change {
    struct database *database;
    enum file_kind kind;
    int64_t piece;
    bool adds, comes_back;
};

void store_check(struct database *database, const struct codec *codec)
{
    if (!codec_is_good(codec))
        database_fail(database, codec->out_of_memory ? SQLITE_NOMEM : SQLITE_CORRUPT);
}

struct codec store_open_blob(sqlite3_stmt *statement, int column)
{
    const void *data = sqlite3_column_blob(statement, column);
    return codec_read(data, data ? (size_t)sqlite3_column_bytes(statement, column) : 0, NULL);
}

bool job_section_is_left_open(const struct job_section *job_section)
{
    return !job_section->ended && instant_order(job_section->last, job_section->section->last) == 0;
}

void store_host_key(char key[static REC_MAX_NAME + 1], const char *name)
{
    snprintf(key, REC_MAX_NAME + 1, "%.*s", (int)short_name_length(name), name);
}

/* A job's times only ever widen. That can make it a candidate in vain, which is harmless. */
static void mention(const struct change *change, const char *job, struct period period,
                    int64_t unended)
{
    struct database *database = change->database;
    if (change->adds) {
        database_run(database, "INSERT OR IGNORE INTO mentions VALUES (?, ?, ?)", "tii", job,
                     (int64_t)change->kind, change->piece);
        database_run(database,
                     "INSERT INTO jobs VALUES (?1, ?2, ?3, bit_length(?3 - ?2), ?4) "
                     "ON CONFLICT (job) DO UPDATE SET since = min(since, ?2), "
                     "until = max(until, ?3), scale = bit_length(max(until, ?3) - min(since, ?2)), "
                     "unended = unended + ?4 WHERE ?2 < since OR ?3 > until OR ?4",
                     "tiii", job, period.since, period.until, unended);
        return;
    }
    database_run(database, "DELETE FROM mentions WHERE job = ? AND kind = ? AND piece = ?", "tii",
                 job, (int64_t)change->kind, change->piece);
    if (unended)
        database_run(database, "UPDATE jobs SET unended = unended - ? WHERE job = ?", "it", unended,
                     job);
    database_run(database,
                 "DELETE FROM jobs WHERE job = ?1 AND NOT EXISTS "
                 "(SELECT 1 FROM mentions WHERE job = ?1)",
                 "t", job);
    if (sqlite3_changes(database->handle) && !change->comes_back)
        database_run(database, "DELETE FROM summaries WHERE job = ?", "t", job);
}

static struct period between(struct instant first, struct instant last)
{
    struct period period = {first.wall, first.wall};
    int64_t steady =
        first.wall + instant_elapsed(first, last); /* as if the clock had not stepped */
    period_widen(&period, (struct period){last.wall, last.wall});
    period_widen(&period, (struct period){steady, steady});
    return period;
}

static void mention_job_section(const struct change *change, const struct job_section *job_section)
{
    struct period period = between(job_section->first, job_section->last);
    int64_t interval = job_section->section->interval, unended = 0;
    if (job_section_is_left_open(job_section)) /* for so long it counts as running */
        period.until += GRACE + 2 * (interval < HOUR         ? HOUR
                                     : interval < NS_PER_DAY ? interval
                                                             : NS_PER_DAY);
    /* A job that only marks name goes on through files that say nothing of it. */
    if (!job_section->carried && job_section->begun)
        unended = job_section_is_left_open(job_section);
    else if (!job_section->carried && job_section->leads)
        unended = -1;
    mention(change, job_section->job, period, unended);
}

static void walk_section(const struct change *change, const struct file_section *section)
{
    struct database *database = change->database;
    char host[REC_MAX_NAME + 1];
    store_host_key(host, section->full_name);
    struct period period = between(section->first, section->last);
    for (int64_t day = day_of(period.since); day <= day_of(period.until); day++) {
        if (change->adds)
            database_run(database, "INSERT OR IGNORE INTO days VALUES (?, ?, ?, ?)", "tiii", host,
                         day, change->piece,
                         (int64_t)(section->job_sections.count && day == day_of(period.since)));
        else
            database_run(database, "DELETE FROM days WHERE host = ? AND day = ? AND piece = ?",
                         "tii", host, day, change->piece);
    }
    if (change->adds)
        database_run(database, "INSERT OR IGNORE INTO hosts VALUES (?, ?)", "tt", host,
                     section->full_name);
    for (size_t i = 0; i < section->job_sections.count; i++)
        mention_job_section(change, &section->job_sections.items[i]);
}

static void walk_source(const struct change *change, const struct source *source)
{
    for (size_t i = 0; i < source->sections.count; i++)
        walk_section(change, source->sections.items[i]);
}

static void walk_records(const struct change *change, const struct ledger_entry *entries,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct accounting_record *record = &entries[i].record;
        int64_t start = record_start(record);
        struct period period = {start, record_latest_end(record) + GRACE};
        if (!start)
            period.since = period.until = outline_time(&(struct outline){.booking = record});
        mention(change, record->id, period, 0);
        if (record->raw_id)
            mention(change, record->raw_id, period, 0);
    }
}

static int64_t add_piece(struct database *database, int64_t file, struct codec *codec,
                         bool troubled, struct period period)
{
    store_check(database, codec);
    database_run(database,
                 "INSERT INTO pieces (file, troubled, since, until, data) VALUES (?, ?, ?, ?, ?)",
                 "iiiib", file, (int64_t)troubled, period.since, period.until, codec->out.data,
                 codec->out.size);
    free(codec->out.data);
    return sqlite3_last_insert_rowid(database->handle);
}

/* Until when the file is likely to change, or to be mended. */
static int64_t watch_until(struct source *const *sources, size_t count)
{
    int64_t until = 0;
    for (size_t i = 0; i < count; i++) {
        if (!sources[i]->stamp || problems_lose_data(&sources[i]->problems))
            return INT64_MAX;
        int64_t last = sources[i]->sections.count ? source_period(sources[i]).until : 0;
        until = last + 2 * NS_PER_DAY > until ? last + 2 * NS_PER_DAY : until;
    }
    return until;
}

void store_sources(struct database *database, const char *key, const struct stored_file *file,
                   struct source *const *sources, size_t count)
{
    int64_t newest = database_number(
        database, database_query(database, "SELECT newest FROM files WHERE kind = ? AND path = ?",
                                 "it", (int64_t)FILE_SAMPLES, key));
    forget_file(database, FILE_SAMPLES, key, true);
    database_guard(database, file);
    database_run(database,
                 "INSERT INTO files (kind, path, folder, stamp, newest, watch_until) "
                 "VALUES (?, ?, ?, ?, ?, ?)",
                 "ittiii", (int64_t)FILE_SAMPLES, key, file->folder, (int64_t)sources[0]->stamp,
                 newest, watch_until(sources, count));
    int64_t id = sqlite3_last_insert_rowid(database->handle);
    for (size_t i = 0; i < count; i++) {
        struct codec codec = {0};
        piece_write_source(&codec, sources[i]);
        int64_t piece = add_piece(database, id, &codec, sources[i]->problems.list.count,
                                  source_period(sources[i]));
        walk_source(&(struct change){database, FILE_SAMPLES, piece, .adds = true}, sources[i]);
    }
}

void store_records(struct database *database, int64_t file, struct ledger *ledger, const char *path)
{
    if (ledger->problems.list.count) {
        struct codec codec = {0};
        piece_write_records(&codec, NULL, 0, &ledger->problems, path);
        add_piece(database, file, &codec, true, ALL_TIME);
    }
    for (size_t done = 0, count; done < ledger->entries.count; done += count) {
        const struct ledger_entry *entries = ledger->entries.items + done;
        count = ledger->entries.count - done;
        count = count < RECORDS_IN_A_PIECE ? count : RECORDS_IN_A_PIECE;
        struct codec codec = {0};
        piece_write_records(&codec, entries, count, &(struct problems){0}, path);
        int64_t piece = add_piece(database, file, &codec, false, ALL_TIME);
        walk_records(&(struct change){database, FILE_ACCOUNTING, piece, .adds = true}, entries,
                     count);
    }
}

static void forget_piece(const struct change *change, struct codec codec)
{
    if (change->kind == FILE_SAMPLES) {
        struct source *source = piece_read_source(&codec, "", &(struct piece_needs){0});
        if (source)
            walk_source(change, source);
        source_free(source);
    } else {
        struct ledger ledger = {0};
        piece_read_records(&codec, &ledger, "", 0, 0);
        walk_records(change, ledger.entries.items, ledger.entries.count);
        ledger_free(&ledger);
    }
    store_check(change->database, &codec);
}

void forget_file(struct database *database, enum file_kind kind, const char *key, bool comes_back)
{
    int64_t file = database_number(
        database, database_query(database, "SELECT id FROM files WHERE kind = ? AND path = ?", "it",
                                 (int64_t)kind, key));
    if (!file)
        return;
    sqlite3_stmt *pieces =
        database_query(database, "SELECT id, data FROM pieces WHERE file = ?", "i", file);
    while (database_row(database, pieces))
        forget_piece(
            &(struct change){database, kind, sqlite3_column_int64(pieces, 0), false, comes_back},
            store_open_blob(pieces, 1));
    database_run(database, "DELETE FROM pieces WHERE file = ?", "i", file);
    database_run(database, "DELETE FROM files WHERE id = ?", "i", file);
}
