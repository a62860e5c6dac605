/* A file is vouched for if, since it last changed, summarize has completed all the time that it
 * can span. Then the summaries name it for each run that it holds, so only the files that they
 * name, and those that are not vouched for, have to be read. */
#include "reader/summaries/locate.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/index.h"
#include "reader/input/files.h"
#include "reader/runs/files.h"
#include "reader/summaries/days.h"
#include "reader/summaries/inputs.h"

struct search {
    const struct js_archive *archive;
    struct days days;
    struct entries entries; /* of the job */
    const struct summary_entry *latest;
    struct names stems; /* of their files */
    struct inventory *inventory;
};

static int by_since(const void *left, const void *right)
{
    return ORDER(((const struct completion *)left)->period.since,
                 ((const struct completion *)right)->period.since);
}

/* A server tells whole seconds. */
static bool is_vouched_for(const struct summary_catalog *catalog, const struct stored_file *file,
                           struct period period)
{
    for (size_t i = 0; i < catalog->complete.count && period.since <= period.until; i++) {
        const struct completion *one = &catalog->complete.items[i];
        if (one->period.since > period.since)
            break;
        if (one->listed - NS_PER_SECOND >= file->modified && one->period.until >= period.since)
            period.since = one->period.until + 1;
    }
    return file->modified > 0 && period.since > period.until;
}

/* By its name; 0 if that does not say. */
static int64_t start_of(const struct stored_file *file)
{
    const char *name = basename(file->path);
    int64_t start = strspn(name, "0123456789") == 10 ? strtoll(name, NULL, 10) : 0;
    return start < REC_MAX_TIME / NS_PER_SECOND ? start * NS_PER_SECOND : 0;
}

/* It ends by the time that it was written, and that its host's next file starts. */
static struct period period_of(const struct stored_file *file, const struct stored_file *end)
{
    struct period period = {start_of(file), INT64_MAX};
    size_t folder = (size_t)(basename(file->path) - file->path);
    if (file->modified >= period.since)
        period.until = file->modified;
    const struct stored_file *next = file + 1;
    while (next < end && start_of(next) == period.since)
        next++;
    if (period.since && next < end && !strncmp(next->path, file->path, folder) &&
        start_of(next) > period.since && start_of(next) < period.until)
        period.until = start_of(next);
    return period;
}

static bool goes_by(const struct search *search, const char *id, const char *other)
{
    return names_find(&search->inventory->jobs, id) >= 0 ||
           (other && names_find(&search->inventory->jobs, other) >= 0);
}

static int load_entries(struct search *search, const char *job, struct js_error *error)
{
    struct entries *entries = &search->entries;
    int result = days_load(&search->days, &(struct wanted_blocks){{INT64_MAX, -1}, &job, 1, NULL},
                           &search->days.memory, entries, error);
    size_t n_kept = 0;
    for (size_t i = 0; !result && i < entries->list.count; i++) {
        const struct summary_entry *entry = entries->list.items[i];
        if (!text_equal(entry->info.job, job) && !text_equal(entry_other_id(entry), job))
            continue;
        entries->list.items[n_kept++] = entry;
        if (!search->latest || entry->info.end > search->latest->info.end)
            search->latest = entry;
        result = stems_add(&search->stems, entry) ? 0 : error_no_memory(error);
    }
    entries->list.count = n_kept;
    return result;
}

/* Otherwise a later run may lie in the files that every host has written since. */
static bool has_ended_for_good(const struct summary_entry *latest)
{
    const char *state = latest ? latest->booking.facts[ACCOUNTING_STATE] : NULL;
    return state &&
           catalog_matches("COMPLETED FAILED CANCELLED TIMEOUT OUT_OF_MEMORY DEADLINE", state);
}

static bool is_booked_again(const struct search *search)
{
    const struct ledger *ledger = &search->inventory->ledger;
    for (size_t i = 0; i < ledger->entries.count; i++) {
        const struct accounting_record *record = &ledger->entries.items[i].record;
        if (goes_by(search, record->id, record->raw_id) &&
            record_start(record) > record_start(&search->latest->booking))
            return true;
    }
    return false;
}

static void choose_files(const struct search *search, struct listing *listing)
{
    struct period searched = ALL_TIME;
    if (has_ended_for_good(search->latest) && !is_booked_again(search))
        searched.until = search->latest->info.end + GRACE;
    struct stored_file *files = listing->files.items;
    size_t n_kept = 0;
    for (size_t i = 0; i < listing->files.count; i++) {
        struct period period = period_of(&files[i], files + listing->files.count);
        if (stems_have(&search->stems, search->archive, files[i].path) ||
            (periods_touch(period, searched) &&
             !is_vouched_for(&search->days.catalog, &files[i], period)))
            files[n_kept++] = files[i];
    }
    listing->files.count = n_kept;
}

static int read_files(struct search *search, struct js_error *error)
{
    struct inventory *inventory = search->inventory;
    for (size_t i = 0; i < search->entries.list.count; i++)
        if (names_add(&inventory->jobs, search->entries.list.items[i]->info.job) < 0 ||
            names_add(&inventory->jobs, entry_other_id(search->entries.list.items[i])) < 0)
            return error_no_memory(error);
    struct listing listing = {0};
    int result = archive_list(search->archive, search->archive->path, &listing, error);
    if (!result) {
        choose_files(search, &listing);
        result = scan_files(
            listing.files.items, NULL, listing.files.count,
            &(struct scan_options){.keep_jobs = &inventory->jobs},
            search->archive, &inventory->sources, error);
    }
    listing_free(&listing);
    return !result && inventory_arrange(inventory) < 0 ? error_no_memory(error) : result;
}

/* Whether no more of it can lie in the files that were passed over. */
static bool is_whole(const struct search *search, const struct outline *run)
{
    for (size_t i = 0; i < search->entries.list.count; i++) {
        const struct js_run_info *stored = &search->entries.list.items[i]->info;
        if (run->info.start >= stored->start && run->info.end <= stored->end)
            return true;
        if (!run->info.n_hosts && run->info.start <= stored->end && run->info.end >= stored->start)
            return true;
    }
    bool is_recent = !has_ended_for_good(search->latest) || is_booked_again(search);
    for (size_t i = 0; i < search->days.catalog.complete.count; i++)
        is_recent &= run->info.start > search->days.catalog.complete.items[i].period.until;
    for (size_t i = 0; i < run->info.n_hosts; i++)
        is_recent &= run->spans[i].info.has_begin;
    return is_recent;
}

static int search_for(struct search *search, const struct selection *selection,
                      struct outlines *outlines, struct js_error *error)
{
    int result = days_open(search->archive, &search->days, error);
    if (result < 0 || !search->days.catalog.complete.count)
        return result;
    ARRAY_SORT(search->days.catalog.complete, by_since);
    if ((result = load_entries(search, selection->job, error)) < 0)
        return result;
    /* An index that is in use reads each new file only once. */
    if (search->days.problems.list.count ||
        (!has_ended_for_good(search->latest) && index_has_files(search->archive)))
        return 0;
    if (!(search->inventory = inventory_new(search->archive)))
        return error_no_memory(error);
    result = inventory_read_accounting(search->inventory, selection, error);
    if (!result)
        result = read_files(search, error);
    if (!result)
        result = outlines_find(search->inventory, outlines, error);
    for (size_t i = 0; !result && i < outlines->list.count; i++)
        if (!is_whole(search, &outlines->list.items[i]))
            return 0;
    return result < 0 ? result : search->latest || outlines->list.count;
}

int summaries_locate(const struct js_archive *archive, const struct selection *selection,
                     struct inventory **inventory, struct outlines *outlines,
                     struct js_error *error)
{
    if (!selection->job || !archive_is_remote(archive))
        return 0;
    struct search search = {.archive = archive};
    int result = search_for(&search, selection, outlines, error);
    if (result > 0)
        *inventory = inventory_ref(search.inventory);
    else
        outlines_free(outlines);
    inventory_unref(search.inventory);
    names_free(&search.stems);
    free(search.entries.list.items);
    days_close(&search.days);
    return result == -ESTALE || result == -EACCES ? 0 : result;
}
