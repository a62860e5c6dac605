/* Matching anew the jobs that changes bear on, and no others. */
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/accounting/files.h"
#include "reader/accounting/host_files.h"
#include "reader/index/hosts.h"
#include "reader/index/jobs.h"
#include "reader/index/nodes.h"
#include "reader/index/rows.h"
#include "reader/index/sources.h"
#include "reader/input/files.h"
#include "reader/summaries/match.h"

enum {
    MOST_CHANGED_JOBS = 1 << 14,
    MOST_CHANGED_BYTES = 64 << 20,
    MOST_LAYER_BYTES = 48 << 20
};

bool index_is_full(const struct index *index)
{
    return !index->only_jobs && (index->n_changed_jobs >= MOST_CHANGED_JOBS ||
                                 index->memory.bytes >= MOST_CHANGED_BYTES);
}

bool index_is_heavy(const struct index *index)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < index->manifest.layers.count; i++)
        bytes += index->manifest.layers.items[i]->place == IN_MEMORY
                     ? index->manifest.layers.items[i]->size
                     : 0;
    return bytes >= MOST_LAYER_BYTES && !index->is_unsaveable;
}

/* ---- The runs that were watching a host's changed period ---- */

struct changes {
    struct period period;
    struct names hosts;
    ARRAY(struct period) periods; /* one for each host */
    struct period watch;          /* of the run at hand */
};

static bool changed_in_watch(const struct changes *changes, const char *host)
{
    ssize_t found = names_find(&changes->hosts, host);
    return (size_t)found < changes->periods.count &&
           periods_touch(changes->periods.items[found], changes->watch);
}

static int stop_if_changed(void *context, const char *host, struct js_error *error)
{
    (void)error;
    return changed_in_watch(context, short_name(host).text) ? -EEXIST : 0;
}

static void find_watchers(struct index *index, struct layer *layer, struct changes *changes,
                          struct names *jobs)
{
    sqlite3_stmt *row = NULL;
    if (!periods_touch(layer->watch, changes->period) || !layer->ranges[ITEM_JOB].n_live ||
        !index_prepare(
            index, layer,
            "SELECT job, time - watch_before, watch_until, host, other_hosts, node_list FROM runs "
            "WHERE watch_until >= ? AND time - watch_before <= ? AND live(item)",
            &row))
        return;
    sqlite3_bind_int64(row, 1, changes->period.since);
    sqlite3_bind_int64(row, 2, changes->period.until);
    while (index_step(index, row)) {
        changes->watch =
            (struct period){sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)};
        if (changed_in_watch(changes, "") ||
            row_has_host(index, index_text(index, row, 3), index_text(index, row, 4),
                         index_text(index, row, 5), stop_if_changed, changes)) {
            const char *job = index_text(index, row, 0);
            index_note_memory(index, job && names_add(jobs, job) >= 0);
        }
    }
    sqlite3_finalize(row);
}

static int by_start(const void *left, const void *right)
{
    return ORDER(((const struct changed_period *)left)->period.since,
                 ((const struct changed_period *)right)->period.since);
}

/* Changes that are far apart in time, as from shipping and pruning, are looked up apart. */
static void find_affected(struct index *index, struct names *jobs)
{
    ARRAY_SORT(index->changed_periods, by_start);
    const struct changed_period *all = index->changed_periods.items;
    for (size_t next = 0, count = index->changed_periods.count;
         next < count && index_is_good(index);) {
        struct changes changes = {.period = all[next].period};
        for (; next < count &&
               periods_touch(period_pad(changes.period, NS_PER_DAY), all[next].period);
             next++) {
            ssize_t host = names_add(&changes.hosts, all[next].host);
            if (!index_note_memory(index, host >= 0 && ((size_t)host < changes.periods.count ||
                                                        ARRAY_PUSH(changes.periods, NO_TIME))))
                break;
            period_widen(&changes.periods.items[host], all[next].period);
            period_widen(&changes.period, all[next].period);
        }
        for (size_t i = 0; i < index->manifest.layers.count; i++)
            find_watchers(index, index->manifest.layers.items[i], &changes, jobs);
        names_free(&changes.hosts);
        free(changes.periods.items);
    }
    index->changed_periods.count = 0;
}

static bool has_year_folders(struct index *index)
{
    struct listing listing = {0};
    bool has = index_note(index, archive_list_folder(index->archive, index->archive->path, "2",
                                                     &listing, &index->cause)) &&
               listing.folders.count;
    listing_free(&listing);
    return has;
}

void jobs_find_host_lists(struct index *index)
{
    struct names jobs = {0};
    for (size_t i = 0, n_wanting = 0; i < index->manifest.layers.count; i++) {
        struct layer *layer = index->manifest.layers.items[i];
        sqlite3_stmt *row = NULL;
        if (!layer->wants_host_lists)
            continue;
        if (!n_wanting++ && !has_year_folders(index))
            break;
        if (index_prepare(index, layer, "SELECT job FROM runs WHERE wants_host_list AND live(item)",
                          &row))
            while (index_step(index, row))
                index_note_memory(index, index_text(index, row, 0) &&
                                             names_add(&jobs, index_text(index, row, 0)) >= 0);
        sqlite3_finalize(row);
    }
    for (size_t i = 0; i < jobs.list.count && job_edit(index, jobs.list.items[i]); i++)
        if (index_is_full(index))
            index_commit(index);
    names_free(&jobs);
}

/* ---- Matching ---- */

/* Its lists are reused from one group of linked ids to the next. */
struct matcher {
    struct index *index;
    ARRAY(struct job *) group;
    struct matching matching;
    struct entries entries;
    struct host_files host_files;
    struct problems list_problems;
};

static void join_group(struct matcher *matcher, struct job *job)
{
    if (!job || job->is_matched)
        return;
    job->is_matched = true;
    job->is_unmatched = false;
    index_note_memory(matcher->index, ARRAY_PUSH(matcher->group, job));
}

static bool lacks_host_list(const struct js_archive *archive,
                            const struct accounting_record *record)
{
    return archive->holds_archive && record->id && !record->hosts && record->start;
}

static void take_record(struct matcher *matcher, const struct job_record *kept, size_t order)
{
    struct index *index = matcher->index;
    struct accounting_run said = {kept->record, kept->written,
                                  sources_rank(index, kept->source) << 32 | order};
    if (lacks_host_list(index->archive, &said.record)) {
        struct accounting_reader reader =
            accounting_reader_for(index->archive, NULL, NULL, &matcher->list_problems);
        reader.host_lists = index->archive->path;
        index_note(index, host_files_find(&matcher->host_files, &reader, &said.record,
                                          &index->memory, &index->cause));
    }
    index_note_memory(index, ARRAY_PUSH(matcher->matching.accounting.list, said));
}

static void take_inputs(struct matcher *matcher, struct job *job)
{
    struct index *index = matcher->index;
    for (size_t i = 0; i < job->links.count; i++)
        join_group(matcher, job_get(index, job->links.items[i]));
    for (size_t i = 0; i < job->parts.count; i++)
        index_note_memory(index, ARRAY_PUSH(matcher->matching.parts, &job->parts.items[i]));
    for (size_t i = 0; i < job->records.count; i++)
        take_record(matcher, &job->records.items[i], i);
    for (size_t i = 0; i < job->summaries.count; i++) {
        struct summary_entry *entry = arena_alloc(&index->memory, 1, sizeof *entry);
        int result = entry ? entry_read(job->summaries.items[i].frame, job->summaries.items[i].size,
                                        &index->memory, entry)
                           : -ENOMEM;
        index_note_memory(index,
                          result ? result != -ENOMEM : ARRAY_PUSH(matcher->entries.list, entry));
    }
}

/* What was worked out for the run holds while all that it rests on is the same. */
static void keep_summaries(const struct run_records *old, struct run_record *run)
{
    const struct kept_summary *stored = &run->summaries[SUMMARY_STORED];
    ARRAY_EACH (was, old->list) {
        for (size_t kind = SUMMARY_COMPUTED; kind < N_SUMMARY_KINDS; kind++) {
            const struct kept_summary *kept = &was->summaries[kind];
            bool is_spare = stored->is_current && stored->rules == kept->rules;
            if (kept->frame && !is_spare && !run->info.pruned &&
                run_fingerprint(was) == run_fingerprint(run))
                run->summaries[kind] = *kept;
        }
    }
}

static void give_runs(struct matcher *matcher, struct job *job)
{
    struct index *index = matcher->index;
    const struct run_records *all = &matcher->matching.runs;
    const struct problems *problems = &matcher->list_problems;
    struct run_records old = job->runs;
    job->runs = (struct run_records){0};
    for (size_t i = 0; i < all->list.count; i++) {
        struct run_record run = all->list.items[i];
        if (!text_equal(run.info.job, job->id))
            continue;
        run.wants_host_list = lacks_host_list(index->archive, &run.accounting);
        for (size_t j = 0; run.wants_host_list && j < problems->list.count; j++)
            index_note_memory(index, run_warn(&run, problems->list.items[j].file,
                                              problems->list.items[j].cause, &index->memory));
        keep_summaries(&old, &run);
        index_note_memory(index, LIST_PUSH(&index->memory, job->runs.list, run));
    }
    size_t n_kept = 0;
    for (size_t i = 0; i < job->parts.count; i++)
        if (job->parts.items[i].section)
            job->parts.items[n_kept++] = job->parts.items[i];
    job->parts.count = n_kept;
    job->links.count = all->list.count ? job->links.count : 0;
    job_store(index, job, false);
}

static void match(struct matcher *matcher, struct job *job)
{
    struct index *index = matcher->index;
    struct matching *matching = &matcher->matching;
    matcher->group.count = matcher->entries.list.count = matcher->list_problems.list.count = 0;
    matching->parts.count = matching->accounting.list.count = matching->runs.list.count = 0;
    join_group(matcher, job);
    if (!matcher->group.count)
        return;
    for (size_t i = 0; i < matcher->group.count; i++)
        take_inputs(matcher, matcher->group.items[i]);
    struct hosts hosts = hosts_for_matching(index);
    matching->hosts = &hosts;
    if (index_is_good(index))
        index_note_memory(index,
                          runs_match_with_summaries(index->archive, matching, &matcher->entries));
    matching->hosts = NULL;
    for (size_t i = 0; i < matcher->group.count && index_is_good(index); i++)
        give_runs(matcher, matcher->group.items[i]);
}

static struct job *job_at(const struct index *index, size_t number)
{
    return index->items.items[number]->kind == ITEM_JOB ? index->items.items[number]->decoded
                                                        : NULL;
}

void index_commit(struct index *index)
{
    struct matcher matcher = {.index = index, .matching.memory = &index->memory};
    struct names affected = {0};
    hosts_store(index);
    nodes_store(index);
    for (size_t i = 0; index->only_jobs && i < index->items.count; i++) {
        struct job *job = job_at(index, i);
        if (job) {
            job->is_unmatched |= index->changed_periods.count > 0;
            job->is_matched = false;
        }
    }
    find_affected(index, &affected);
    for (size_t i = 0; i < index->items.count && index_is_good(index); i++) {
        struct job *job = job_at(index, i);
        if (job && job->is_unmatched)
            match(&matcher, job);
    }
    for (size_t i = 0; i < affected.list.count && index_is_good(index); i++) {
        if (index_is_full(index))
            index_write_layer(index);
        match(&matcher, job_get(index, affected.list.items[i]));
    }
    if (!index->only_jobs)
        index_write_layer(index);
    names_free(&affected);
    free(matcher.group.items);
    free(matcher.matching.parts.items);
    free(matcher.matching.accounting.list.items);
    free(matcher.matching.runs.list.items);
    free(matcher.entries.list.items);
    host_files_free(&matcher.host_files);
    problems_free(&matcher.list_problems);
}
