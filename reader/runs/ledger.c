#include "reader/runs/ledger.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/files.h"

struct reading {
    struct ledger *ledger;
    size_t file;
};

static bool add_file(struct ledger_files *files, struct stored_file stored, bool asked_for)
{
    for (size_t i = 0; asked_for && i < files->list.count; i++) {
        struct ledger_file *known = &files->list.items[i];
        if (stored.inode
                ? known->stored.inode == stored.inode && known->stored.device == stored.device
                : text_equal(known->stored.path, stored.path)) {
            known->asked_for = true;
            return true;
        }
    }
    stored.path = arena_strdup(&files->memory, stored.path);
    stored.folder = NULL;
    return stored.path && ARRAY_PUSH(files->list, (struct ledger_file){stored, asked_for});
}

static int add_found_file(void *context, const char *path, struct js_error *error)
{
    struct ledger_files *files = context;
    return add_file(files, archive_examine(files->archive, path), false) ? 0
                                                                         : error_no_memory(error);
}

static int add_beside_archive(const struct js_archive *archive, const char *path,
                              struct ledger_files *files, struct js_error *error)
{
    return store_is_url(path) ? accounting_each_url(archive, path, add_found_file, files, error)
                              : accounting_each_file(path, add_found_file, files, error);
}

static int add_named_path(const struct js_archive *archive, struct ledger_files *files,
                          const char *path, struct js_error *error)
{
    if (archive_holds_archive(archive, path))
        return add_beside_archive(archive, path, files, error);
    struct listing listing = {0};
    int result = archive_list(archive, path, &listing, error);
    for (size_t i = 0; !result && i < listing.files.count; i++)
        if (!add_file(files, listing.files.items[i], text_equal(listing.files.items[i].path, path)))
            result = error_no_memory(error);
    listing_free(&listing);
    return result;
}

int ledger_list_files(const struct js_archive *archive, struct ledger_files *files,
                      struct js_error *error)
{
    files->archive = archive;
    int result =
        archive->holds_archive ? add_beside_archive(archive, archive->path, files, error) : 0;
    for (size_t i = 0; !result && i < archive->accounting.paths.count; i++)
        result = add_named_path(archive, files, archive->accounting.paths.items[i], error);
    return result;
}

void ledger_files_free(struct ledger_files *files)
{
    free(files->list.items);
    arena_free(&files->memory);
}

static bool copy_text(struct arena *memory, const char **text)
{
    return !*text || (*text = arena_strdup(memory, *text));
}

bool ledger_add(struct ledger *ledger, const struct accounting_record *record, size_t file,
                size_t row)
{
    struct ledger_entry entry = {*record, file, row};
    bool good = copy_text(&ledger->memory, &entry.record.id) &&
                copy_text(&ledger->memory, &entry.record.raw_id) &&
                copy_text(&ledger->memory, &entry.record.hosts);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS && good; i++)
        good = copy_text(&ledger->memory, &entry.record.facts[i]);
    return good && ARRAY_PUSH(ledger->entries, entry);
}

static int take_record(void *context, const struct accounting_record *record,
                       struct js_error *error)
{
    const struct reading *reading = context;
    return ledger_add(reading->ledger, record, reading->file, reading->ledger->entries.count)
               ? 0
               : error_no_memory(error);
}

static struct accounting_reader reader_for(const struct js_archive *archive,
                                           struct reading *reading)
{
    return (struct accounting_reader){.take = take_record,
                                      .context = reading,
                                      .archive = archive,
                                      .problems = &reading->ledger->problems,
                                      .columns = archive->accounting.columns,
                                      .dates = archive->accounting.dates};
}

int ledger_read_file(const struct js_archive *archive, const struct ledger_file *file,
                     size_t number, uint64_t *resume, struct ledger *ledger, struct js_error *error)
{
    struct reading reading = {ledger, number};
    struct accounting_reader reader = reader_for(archive, &reading);
    const char *path = file->stored.path;
    struct js_error failure;
    int result = accounting_read_file(&reader, path, NULL, &failure);
    if (resume)
        *resume = 0;
    /* To callers, these two mean a bad filter and no such job. */
    if (result < 0 && (file->asked_for || result == -ENOMEM || result == -EREMOTEIO))
        return error_set(error, result == -EINVAL ? EBADMSG : -result, "%s", failure.message);
    if (result < 0) {
        const char *cause =
            failure.message + (text_starts(failure.message, path) ? strlen(path) : 0);
        problems_add(&ledger->problems, JS_PROBLEM_UNREADABLE, path, "", "%s",
                     cause + strspn(cause, ": "));
    }
    return ledger->problems.out_of_memory ? error_no_memory(error) : result >= 0;
}

int ledger_read_streams(const struct js_archive *archive, const char *job, int64_t since,
                        int64_t until, struct ledger *ledger, struct js_error *error)
{
    const struct ledger *piped = &archive->accounting.piped;
    struct reading reading = {ledger, SIZE_MAX};
    problems_append(&ledger->problems, &piped->problems);
    int result = ledger->problems.out_of_memory ? error_no_memory(error) : 0;
    for (size_t i = 0; !result && i < piped->entries.count; i++)
        result = take_record(&reading, &piped->entries.items[i].record, error);
    if (result < 0 || !archive->accounting.ask_sacct)
        return result;
    struct accounting_reader reader = reader_for(archive, &reading);
    struct js_error failure;
    result = accounting_call_sacct(
        &reader, &(struct sacct_query){job, .since = job ? 0 : since, .until = job ? 0 : until},
        &failure);
    /* The samples are worth showing while Slurm's database is down. */
    if (result < 0)
        problems_add(&ledger->problems, JS_PROBLEM_UNREADABLE, "sacct", "", "%s", failure.message);
    return result == -ENOMEM || ledger->problems.out_of_memory ? error_no_memory(error) : 0;
}

bool ledger_add_other_ids(const struct ledger *ledger, struct names *jobs)
{
    for (size_t before = 0; before != jobs->list.count;) {
        before = jobs->list.count;
        for (size_t i = 0; i < ledger->entries.count; i++) {
            const struct accounting_record *record = &ledger->entries.items[i].record;
            if (record->raw_id &&
                (names_find(jobs, record->id) >= 0 || names_find(jobs, record->raw_id) >= 0) &&
                (names_add(jobs, record->id) < 0 || names_add(jobs, record->raw_id) < 0))
                return false;
        }
    }
    return true;
}

int64_t record_time(const struct accounting_record *record, enum accounting_fact fact)
{
    uint64_t seconds;
    bool known = record->facts[fact] && text_to_u64(record->facts[fact], &seconds) &&
                 seconds <= REC_MAX_TIME / NS_PER_SECOND;
    return known ? (int64_t)seconds * NS_PER_SECOND : 0;
}

int64_t record_start(const struct accounting_record *record)
{
    if (record->never_started)
        return 0;
    int64_t elapsed = record_time(record, ACCOUNTING_ELAPSED);
    return record->start || record->end <= elapsed ? record->start : record->end - elapsed;
}

int64_t record_end(const struct accounting_record *record)
{
    int64_t start = record_start(record);
    if (!start)
        return 0;
    return record->end >= start ? record->end : start + record_time(record, ACCOUNTING_ELAPSED);
}

int64_t record_latest_end(const struct accounting_record *record)
{
    int64_t start = record_start(record), end = record_end(record),
            limit = record_time(record, ACCOUNTING_TIME_LIMIT);
    int64_t latest = start + (limit && limit < LONGEST_JOB ? limit : LONGEST_JOB);
    return record->end || !start || end > latest ? end : latest;
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->entries.items);
    problems_free(&ledger->problems);
    arena_free(&ledger->memory);
    *ledger = (struct ledger){0};
}
