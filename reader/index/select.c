/*
 * Takes from the index the pieces that bear on some jobs, so that the rules that make runs see all
 * that they would in the whole archive:
 *
 *   - records and samples that name the jobs, by any of their ids;
 *   - the files that follow one in which a job has not ended;
 *   - the other files of each run's hosts and days;
 *   - damaged files from about then.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/visit.h"
#include "reader/input/files.h"
#include "reader/runs/files.h"

struct loading {
    struct visit *visit;
    struct database *database;
    struct inventory *inventory;
    struct ledger *ledger;
    struct names done;    /* pieces, hosts' days, and the like: each is loaded once */
    struct period period; /* of the days being loaded */
    bool doubtful;
    struct arena scratch;
};

static void check_memory(struct loading *loading, bool good)
{
    if (!good)
        database_fail(loading->database, SQLITE_NOMEM);
}

static bool is_first_time(struct loading *loading, const char *what, const char *host,
                          int64_t number)
{
    char key[REC_MAX_NAME + 64];
    size_t before = loading->done.list.count;
    snprintf(key, sizeof key, "%s %s %" PRId64, what, host, number);
    check_memory(loading, names_add(&loading->done, key) >= 0);
    return loading->done.list.count > before;
}

/* ---- Pieces ---- */

#define PIECES \
    "SELECT pieces.id, kind, path, stamp, data FROM pieces JOIN files ON files.id = pieces.file "

static void take_records(struct loading *loading, sqlite3_stmt *row, struct codec *codec)
{
    const struct visit *visit = loading->visit;
    ssize_t number = names_find(&visit->accounting_keys, database_text(row, 2));
    if (number >= 0 && visit->accounting.items[number].in_index)
        piece_read_records(codec, loading->ledger,
                           visit->accounting.items[number].file->stored.path, (size_t)number,
                           (size_t)sqlite3_column_int64(row, 0) * RECORDS_IN_A_PIECE);
}

static void take_source(struct loading *loading, sqlite3_stmt *row, struct codec *codec)
{
    struct inventory *inventory = loading->inventory;
    const char *key = database_text(row, 2);
    if (names_find(&loading->visit->superseded, key) >= 0)
        return;
    arena_reset(&loading->scratch);
    const char *path = visit_path(inventory->archive, key, &loading->scratch);
    struct piece_needs needs = {inventory->has_all_jobs ? NULL : &inventory->jobs,
                                inventory->ledger.entries.count};
    struct source *source = path ? piece_read_source(codec, path, &needs) : NULL;
    codec->out_of_memory |= !path;
    if (!source)
        return;
    source->stamp = (uint64_t)sqlite3_column_int64(row, 3);
    if (!loading->visit->lists_all && is_first_time(loading, "file", "", (int64_t)source->stamp)) {
        struct stored_file now = archive_examine(inventory->archive, path);
        loading->doubtful |= !source->stamp || source->stamp != file_stamp(&now);
    }
    if (!ARRAY_PUSH(inventory->sources.list, source)) {
        source_free(source);
        codec->out_of_memory = true;
    }
}

static void take_pieces(struct loading *loading, sqlite3_stmt *rows)
{
    while (database_row(loading->database, rows)) {
        struct codec codec = store_open_blob(rows, 4);
        if (sqlite3_column_int(rows, 1) == FILE_ACCOUNTING)
            take_records(loading, rows, &codec);
        else
            take_source(loading, rows, &codec);
        store_check(loading->database, &codec);
    }
}

static void load_piece(struct loading *loading, int64_t id)
{
    if (is_first_time(loading, "piece", "", id))
        take_pieces(loading,
                    database_query(loading->database, PIECES "WHERE pieces.id = ?", "i", id));
}

static void load_pieces(struct loading *loading, sqlite3_stmt *ids)
{
    while (database_row(loading->database, ids))
        load_piece(loading, sqlite3_column_int64(ids, 0));
}

static void load_mentions(struct loading *loading, enum file_kind kind, size_t first_job)
{
    const struct names *jobs = &loading->inventory->jobs;
    for (size_t i = first_job; i < jobs->list.count; i++)
        load_pieces(loading, database_query(loading->database,
                                            "SELECT piece FROM mentions WHERE job = ? AND kind = ?",
                                            "ti", jobs->list.items[i], (int64_t)kind));
}

static void load_troubled(struct loading *loading, enum file_kind kind, struct period period)
{
    load_pieces(loading,
                database_query(loading->database,
                               "SELECT pieces.id FROM pieces INDEXED BY troubled_pieces "
                               "CROSS JOIN files ON files.id = pieces.file "
                               "WHERE troubled AND until >= ? AND since - ? <= ? AND kind = ? "
                               "ORDER BY pieces.id",
                               "iiii", period.since - NS_PER_DAY, NS_PER_DAY, period.until,
                               (int64_t)kind));
}

/* ---- Jobs ---- */

static void add_jobs(struct loading *loading, sqlite3_stmt *rows)
{
    while (database_row(loading->database, rows))
        check_memory(loading, names_add(&loading->inventory->jobs, database_text(rows, 0)) >= 0);
}

/* What was just read may not be in the index. Its jobs' times may lie partly there, too. */
static void add_jobs_in_memory(struct loading *loading)
{
    struct inventory *inventory = loading->inventory;
    for (size_t i = 0; i < inventory->ledger.entries.count; i++)
        check_memory(loading, names_add(&inventory->jobs,
                                        inventory->ledger.entries.items[i].record.id) >= 0);
    for (size_t i = 0; i < inventory->sources.list.count; i++) {
        const struct source *source = inventory->sources.list.items[i];
        for (size_t j = 0; j < source->sections.count; j++)
            for (size_t k = 0; k < source->sections.items[j]->job_sections.count; k++)
                check_memory(loading,
                             names_add(&inventory->jobs,
                                       source->sections.items[j]->job_sections.items[k].job) >= 0);
    }
}

static void add_jobs_of_period(struct loading *loading, struct period period)
{
    struct database *database = loading->database;
    add_jobs_in_memory(loading);
    for (int64_t scale = 0; scale < 64; scale++)
        add_jobs(loading, database_query(database,
                                         "SELECT job FROM jobs WHERE scale = ? AND since >= ? "
                                         "AND since <= ? AND until >= ?",
                                         "iiii", scale, period.since - (INT64_MAX >> (63 - scale)),
                                         period.until, period.since));
    add_jobs(loading,
             database_query(database, "SELECT job FROM jobs WHERE unended > 0 AND since <= ?", "i",
                            period.until));
}

/* For the message that a job is not there. */
static void add_jobs_named_like(struct loading *loading, const char *job)
{
    struct database *database = loading->database;
    add_jobs(loading,
             database_query(database, "SELECT job FROM jobs WHERE job > ? LIMIT 200", "t", job));
    add_jobs(loading,
             database_query(database,
                            "SELECT job FROM jobs WHERE job < ? ORDER BY job DESC LIMIT 200", "t",
                            job));
}

static void load_records(struct loading *loading)
{
    struct inventory *inventory = loading->inventory;
    for (size_t done = 0; done < inventory->jobs.list.count && !loading->database->failure;) {
        if (loading->visit->accounting.count)
            load_mentions(loading, FILE_ACCOUNTING, done);
        done = inventory->jobs.list.count;
        check_memory(loading, ledger_add_other_ids(loading->ledger, &inventory->jobs) &&
                                  (loading->ledger == &inventory->ledger ||
                                   ledger_add_other_ids(&inventory->ledger, &inventory->jobs)));
    }
}

/* ---- Hosts ---- */

static void load_host(struct loading *loading, const char *host, int64_t first, int64_t last)
{
    load_pieces(loading,
                database_query(loading->database,
                               "SELECT piece FROM days WHERE host = ? AND day BETWEEN ? AND ?",
                               "tii", host, first, last));
}

static int load_days(void *context, const char *name, struct js_error *error)
{
    (void)error;
    struct loading *loading = context;
    char host[REC_MAX_NAME + 1];
    store_host_key(host, name);
    for (int64_t day = day_of(loading->period.since); day <= day_of(loading->period.until); day++)
        if (is_first_time(loading, "day", host, day))
            load_host(loading, host, day, day);
    return 0;
}

/* Up to the first file with a job, and one more, which says whether that was the host's last. */
static void load_following(struct loading *loading, const struct file_section *section)
{
    char host[REC_MAX_NAME + 1];
    store_host_key(host, section->full_name);
    int64_t from = day_of(section->last.wall), last = INT64_MAX;
    if (!is_first_time(loading, "after", host, from))
        return;
    sqlite3_stmt *rows =
        database_query(loading->database,
                       "SELECT day, path FROM days CROSS JOIN pieces ON pieces.id = piece "
                       "CROSS JOIN files ON files.id = file WHERE host = ? AND day > ? AND "
                       "starts_jobs ORDER BY day",
                       "ti", host, from);
    for (size_t found = 0; found < 2 && database_row(loading->database, rows);)
        if (names_find(&loading->visit->superseded, database_text(rows, 1)) < 0 && ++found == 2)
            last = sqlite3_column_int64(rows, 0);
    load_host(loading, host, from, last);
}

/* Whether hosts that share a short name are one depends on all their files. */
static void load_namesakes(struct loading *loading, const struct file_section *section)
{
    char host[REC_MAX_NAME + 1];
    if (!is_first_time(loading, "name", section->full_name, 0))
        return;
    store_host_key(host, section->full_name);
    int64_t others = database_number(
        loading->database,
        database_query(loading->database,
                       "SELECT count(*) FROM hosts WHERE host = ?1 AND full_name NOT IN (?1, ?2)",
                       "tt", host, section->full_name));
    if (others + !text_equal(host, section->full_name) > 1)
        load_host(loading, host, INT64_MIN, INT64_MAX);
}

static bool leaves_a_job_open(const struct inventory *inventory, const struct file_section *section)
{
    for (size_t i = 0; i < section->job_sections.count; i++)
        if (job_section_is_left_open(&section->job_sections.items[i]) &&
            names_find(&inventory->jobs, section->job_sections.items[i].job) >= 0)
            return true;
    return false;
}

/* For the sources from `first` on. Returns how many there are then. */
static size_t load_neighbours(struct loading *loading, size_t first)
{
    const struct sources *sources = &loading->inventory->sources;
    for (size_t i = first; i < sources->list.count; i++) {
        for (size_t j = 0; j < sources->list.items[i]->sections.count; j++) {
            const struct file_section *section = sources->list.items[i]->sections.items[j];
            load_namesakes(loading, section);
            if (leaves_a_job_open(loading->inventory, section))
                load_following(loading, section);
        }
    }
    return sources->list.count;
}

/* Widens `all` to take in the run. */
static void load_surroundings(struct loading *loading, const struct outline *outline,
                              struct period *all)
{
    for (size_t i = 0; i < outline->info.n_hosts; i++) {
        const struct span *span = &outline->spans[i];
        loading->period = (struct period){span->info.start, span->info.end};
        period_widen(&loading->period, (struct period){span->last.wall, span->last.wall});
        load_days(loading, span->info.name, NULL);
    }
    period_widen(all, (struct period){outline->info.start, outline->info.end});
    loading->period = outline->searched;
    if (outline->booking && outline->booking->hosts && outline->searched.since) {
        hostlist_expand(outline->booking->hosts, load_days, loading, NULL);
        period_widen(all, outline->searched);
    }
}

/* ---- The whole ---- */

static void find_outlines(struct loading *loading, struct outlines *outlines)
{
    outlines_free(outlines);
    if (!loading->database->failure)
        check_memory(loading, inventory_arrange(loading->inventory) == 0 &&
                                  outlines_find(loading->inventory, outlines,
                                                &loading->visit->failure) != -ENOMEM);
}

static void load_runs(struct loading *loading, struct period troubled, struct outlines *outlines)
{
    struct inventory *inventory = loading->inventory;
    load_records(loading);
    load_mentions(loading, FILE_SAMPLES, 0);
    size_t n_sources = load_neighbours(loading, 0);
    size_t n_problems = inventory->ledger.problems.list.count;
    find_outlines(loading, outlines);
    for (size_t i = 0; i < outlines->list.count && !loading->database->failure; i++)
        load_surroundings(loading, &outlines->list.items[i], &troubled);
    if (troubled.since <= troubled.until)
        load_troubled(loading, FILE_SAMPLES, troubled);
    if (load_neighbours(loading, n_sources) > n_sources) {
        inventory->ledger.problems.list.count = n_problems; /* those of host lists come again */
        find_outlines(loading, outlines);
    }
}

static void load_selection(struct loading *loading, const struct selection *selection,
                           struct outlines *outlines)
{
    if (loading->inventory->has_all_jobs) {
        for (int64_t kind = FILE_ACCOUNTING; kind >= FILE_SAMPLES; kind--)
            take_pieces(loading,
                        database_query(loading->database, PIECES "WHERE kind = ?", "i", kind));
        find_outlines(loading, outlines);
        return;
    }
    load_troubled(loading, FILE_ACCOUNTING, ALL_TIME);
    if (!selection->job) {
        add_jobs_of_period(loading, selection->period);
        load_runs(loading, selection->period, outlines);
        return;
    }
    load_runs(loading, (struct period){INT64_MAX, 0}, outlines);
    loading->doubtful |= !outlines->list.count && !loading->visit->lists_all;
    if (!outlines->list.count && !loading->doubtful) {
        add_jobs_named_like(loading, selection->job);
        load_runs(loading, ALL_TIME, outlines);
    }
}

static struct loading start_loading(struct visit *visit, struct ledger *ledger)
{
    database_begin_reading(visit->database);
    return (struct loading){.visit = visit,
                            .database = visit->database,
                            .inventory = visit->inventory,
                            .ledger = ledger};
}

static int finish_loading(struct loading *loading)
{
    database_end_reading(loading->database);
    names_free(&loading->done);
    arena_free(&loading->scratch);
    return loading->database->failure == SQLITE_NOMEM ? -ENOMEM
           : loading->doubtful                        ? VISIT_DOUBTFUL
                                                      : 0;
}

int visit_add_other_ids(struct visit *visit)
{
    struct ledger ledger = {0};
    struct loading loading = start_loading(visit, &ledger);
    load_records(&loading);
    ledger_free(&ledger);
    return finish_loading(&loading);
}

int visit_select(struct visit *visit, const struct selection *selection, struct outlines *outlines)
{
    struct loading loading = start_loading(visit, &visit->inventory->ledger);
    visit_look_up_accounting(visit);
    for (size_t i = 0; i < visit->accounting.count; i++)
        if (visit->accounting.items[i].in_index && !visit->accounting.items[i].id)
            database_fail(visit->database, SQLITE_ABORT); /* another process took it out */
    load_selection(&loading, selection, outlines);
    return finish_loading(&loading);
}
