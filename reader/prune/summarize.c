/* Works out the summaries that a period lacks, and stores them day by day. */
#include "reader/prune/summarize.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/index/hosts.h"
#include "reader/index/refresh.h"
#include "reader/index/sources.h"
#include "reader/index/summaries.h"
#include "reader/input/files.h"
#include "reader/summaries/days.h"
#include "reader/summaries/fingerprint.h"
#include "store/store.h"

struct summarize_work {
    struct index *index;
    const struct js_archive *viewed;
    const struct summary_options *options;
    struct js_summarizing *outcome;
    struct summary_batch batch;
    struct entries made; /* of the day at hand */
    struct permissions permissions;
    struct names examined; /* the files that have limited it */
    struct arena memory;
};

static void leave_out(struct summarize_work *work, int64_t start, size_t *count)
{
    struct js_summarizing_info *info = &work->outcome->info;
    ++*count;
    if (start < info->complete_before)
        info->complete_before = start;
}

static size_t shard_of(const char *job, size_t n_shards)
{
    return hash_mix(1, names_hash(job)) % n_shards + 1;
}

bool run_stored_entry(struct index *index, const struct run_record *run, struct arena *memory,
                      struct summary_entry *entry)
{
    const struct kept_summary *stored = &run->summaries[SUMMARY_STORED];
    int result = stored->frame ? entry_read(stored->frame, stored->size, memory, entry) : -ENOENT;
    return index_note_memory(index, result != -ENOMEM) && !result;
}

/* Pruning is told from loss by the files that a summary names. A copy of one need not be named. */
static bool names_all_files(const struct summary_entry *entry, const struct run_record *run)
{
    for (const struct span *span = run->spans; span && span < run->spans + run->info.n_hosts;
         span++) {
        for (const struct span_file *file = span->files; file < span->files + span->n_files;
             file++) {
            bool is_named = entry_names_file(entry, file->path);
            for (const struct span_file *other = span->files;
                 !is_named && other < span->files + span->n_files; other++)
                is_named = instant_order(other->first, file->first) <= 0 &&
                           instant_order(other->last, file->last) >= 0 &&
                           entry_names_file(entry, other->path);
            if (!is_named)
                return false;
        }
    }
    return true;
}

static void count_missing(struct summarize_work *work, const struct js_run_info *run,
                          bool is_damaged)
{
    /* After damage, the older summary is the better one, and was kept on purpose. */
    if (is_damaged) {
        work->outcome->info.n_pruned++;
        return;
    }
    leave_out(work, run->start, &work->outcome->info.n_missing);
    work->outcome->missing[shard_of(run->job, work->options->n_shards) - 1]++;
}

/* Whether it is to be summarized. */
static bool consider(struct summarize_work *work, const struct js_run *run)
{
    struct js_summarizing_info *info = &work->outcome->info;
    const struct summary_options *options = work->options;
    const struct kept_summary *stored = &run->record.summaries[SUMMARY_STORED];
    struct arena memory = {0};
    struct summary_entry entry = {0};
    bool has_entry = run_stored_entry(work->index, &run->record, &memory, &entry),
         is_wanted = false;
    info->n_runs++;
    bool is_damaged = has_entry && entry.n_losses < run_count_losses(&run->record);
    if (run->info.pruned)
        info->n_pruned++;
    else if (run->info.running || run->info.end >= options->ended_before)
        leave_out(work, run->info.start, &info->n_running);
    else if (!options->force && has_entry && stored->is_current &&
             rules_are_current(run->archive, stored->rules) &&
             names_all_files(&entry, &run->record))
        info->n_current++;
    else if (options->merges)
        count_missing(work, &run->info, is_damaged);
    else if (options->dry_run)
        info->n_made++;
    else
        is_wanted = true;
    arena_free(&memory);
    return is_wanted;
}

/* What cannot be read now may be later, so nothing that it bears on must be pruned meanwhile. It
 * may hold runs that are not known of at all. */
static void note_unreadable(struct summarize_work *work, const struct js_problem *problems,
                            size_t count, int64_t since, bool tells)
{
    for (size_t i = 0; i < count; i++) {
        if (problems[i].kind != JS_PROBLEM_UNREADABLE || text_ends(problems[i].file, "/lost+found"))
            continue;
        leave_out(work, since, &work->outcome->info.n_failed);
        if (tells)
            problems_add_all(&work->outcome->problems, &problems[i], 1);
    }
}

static void check_problems(struct summarize_work *work)
{
    struct index *index = work->index;
    struct problems *problems = &work->outcome->problems;
    const struct source_files *sources = sources_get(index);
    for (size_t i = 0; sources && i < sources->list.count; i++) {
        const struct source_file *source = sources->list.items[i];
        if (source->kind == FROM_SUMMARIES && source->n_problems &&
            source->problems->kind == JS_PROBLEM_UNREADABLE)
            index_note(index,
                       error_set(&index->cause, EIO,
                                 "not all stored summaries can be read, so none is made: %s: %s",
                                 source->problems->file, source->problems->cause));
    }
    sources_add_problems(index, problems);
    note_unreadable(work, problems->list.items, problems->list.count, 0, false);
    const struct problem_files *problem_files = hosts_problem_files(index);
    for (size_t i = 0; problem_files && i < problem_files->list.count; i++) {
        const struct problem_file *file = &problem_files->list.items[i];
        if (!file->id.number && periods_touch(file->period, work->options->period))
            note_unreadable(work, file->problems, file->n_problems, file->period.since, true);
    }
}

static void limit_permissions(struct summarize_work *work, const char *const *keys)
{
    const struct js_archive *archive = work->index->archive;
    for (; *keys && work->permissions.folder; keys++) {
        if (names_find(&work->examined, *keys) >= 0)
            continue;
        const char *path = archive_path(archive, *keys, &work->memory);
        if (!index_note_memory(work->index, path && names_add(&work->examined, *keys) >= 0))
            return;
        struct stored_file file = archive_examine(archive, path);
        store_limit_permissions(&work->permissions, &file);
        permissions_limit_by_folders(&work->permissions, path);
    }
}

/* Only what reads back is stored, and never in place of a summary of more samples. */
static void take_made(struct summarize_work *work, const struct js_run *run,
                      const struct made_summary *made)
{
    struct index *index = work->index;
    const char *failure = made->failure ? made->failure : made->unreadable;
    struct summary_entry *entry = arena_alloc(&work->memory, 1, sizeof *entry), stored;
    if (!failure) {
        const uint8_t *frame =
            entry ? arena_copy(&work->memory, made->frame.bytes.data, made->frame.bytes.size, 1)
                  : NULL;
        int result =
            frame ? entry_read(frame, made->frame.bytes.size, &work->memory, entry) : -ENOMEM;
        if (!index_note_memory(index, result != -ENOMEM))
            return;
        failure = result ? "its summary cannot be put in the format" : NULL;
    }
    for (size_t i = 0; !failure && i < run->record.n_problems; i++)
        if (run->record.problems[i].kind == JS_PROBLEM_UNREADABLE)
            index_note_memory(index, (failure = arena_printf(&work->memory, "%s: %s",
                                                             run->record.problems[i].file,
                                                             run->record.problems[i].cause)));
    if (failure) {
        problems_add(&work->outcome->problems, JS_PROBLEM_UNREADABLE, index->archive->path, "",
                     "job %s was not summarized: %s", run->info.job, failure);
        leave_out(work, run->info.start, &work->outcome->info.n_failed);
    } else if (run_stored_entry(index, &run->record, &work->memory, &stored) &&
               entry->n_samples < stored.n_samples) {
        work->outcome->info.n_pruned++;
    } else if (index_note_memory(index, ARRAY_PUSH(work->made.list, entry))) {
        limit_permissions(work, entry->files);
    }
}

static void summarize_batch(struct summarize_work *work, const struct pick *picks, size_t count)
{
    struct index *index = work->index;
    const struct summary_options *options = work->options;
    for (size_t i = 0; i < count; i++) {
        struct js_run *run = NULL;
        if ((options->shard && shard_of(picks[i].job, options->n_shards) != options->shard) ||
            job_open_run(index, index->archive, picks[i].job, picks[i].number, &run) < 0)
            continue;
        if (!run_is_shown(work->viewed, &run->record) || !consider(work, run) ||
            !index_is_good(index) || !index_note_memory(index, ARRAY_PUSH(work->batch.runs, run)))
            js_run_unref(run);
    }
    if (index_is_good(index))
        index_note(index, summary_batch_make(&work->batch, NULL, &index->cause));
    for (size_t i = 0; i < work->batch.runs.count && index_is_good(index); i++)
        take_made(work, work->batch.runs.items[i], &work->batch.made[i]);
    summary_batch_free(&work->batch);
}

static struct permissions permissions_of_accounting(struct index *index)
{
    struct permissions permissions = {0};
    struct accounting_files files = {0};
    const char *folder =
        archive_path(index->archive, summaries_folder(index->archive), &index->lasting);
    if (index_note_memory(
            index, folder && store_start_permissions(&permissions, folder, &index->lasting)) &&
        permissions.folder)
        index_note(index, accounting_files_list(index->archive, &files, &index->cause));
    for (size_t i = 0; i < files.list.count; i++) {
        store_limit_permissions(&permissions, &files.list.items[i].stored);
        permissions_limit_by_folders(&permissions, files.list.items[i].stored.path);
    }
    accounting_files_free(&files);
    return permissions;
}

static void keep_day(struct summarize_work *work, int64_t day, struct permissions of_accounting)
{
    struct index *index = work->index;
    if (work->made.list.count && index_is_good(index) &&
        index_note(index, day_keep(index->archive, day_name(day * NS_PER_DAY).text, &work->made,
                                   work->permissions.mode, !work->options->shard, &index->cause)))
        work->outcome->info.n_made += work->made.list.count;
    work->made.list.count = 0;
    work->permissions = of_accounting;
    names_free(&work->examined);
    work->examined = (struct names){0};
    arena_reset(&work->memory);
}

/* A record may have been late in reaching Slurm's database, and a summary without it is for good.
 */
static void ask_for_unrecorded(struct index *index, struct period period)
{
    struct picks picks = {0};
    struct period unrecorded = NO_TIME;
    if (index->archive->accounting.ask_sacct && !index->keeps_no_answers)
        picks_find_sampled(index, period,
                           "hosts AND NOT pruned AND state ISNULL AND running_until <= :now",
                           &picks);
    for (size_t i = 0; i < picks.list.count; i++)
        period_widen(&unrecorded,
                     (struct period){picks.list.items[i].time, picks.list.items[i].time + GRACE});
    if (picks.list.count) {
        index->asks_again = true;
        sacct_keep_period(index, unrecorded);
        index->asks_again = false;
        index_commit(index);
    }
    picks_free(&picks);
}

void summaries_store(struct index *index, const struct js_archive *viewed,
                     const struct summary_options *options, const char *condition,
                     struct js_summarizing *outcome)
{
    struct summarize_work work = {
        .index = index, .viewed = viewed, .options = options, .outcome = outcome};
    struct picks picks = {0};
    outcome->info = (struct js_summarizing_info){.since = options->period.since,
                                                 .until = options->period.until + 1,
                                                 .complete_before = options->period.until + 1,
                                                 .n_shards = options->n_shards};
    ask_for_unrecorded(index, options->period);
    check_problems(&work);
    struct permissions of_accounting = work.permissions = permissions_of_accounting(index);
    picks_find_sampled(index, options->period, condition, &picks);
    picks_sort_for_reading(&picks);
    for (size_t first = 0, end; first < picks.list.count && index_is_good(index); first = end) {
        end = picks_batch_end(&picks, first);
        summarize_batch(&work, picks.list.items + first, end - first);
        if (end == picks.list.count ||
            picks.list.items[end].end_day != picks.list.items[first].end_day)
            keep_day(&work, picks.list.items[first].end_day, of_accounting);
    }
    if (!options->shard && !options->dry_run && index_is_good(index) &&
        index_note(index, days_gather(index->archive, &index->cause)))
        index_note(index, kept_accounting_gather(index->archive, &index->cause));
    index_note_memory(index, !outcome->problems.out_of_memory);
    picks_free(&picks);
    free(work.made.list.items);
    names_free(&work.examined);
    arena_free(&work.memory);
}

void index_follow_shared(struct index *index)
{
    /* Without it, each reader of a server would have to fetch every file. */
    if (!index->places[IN_SHARED].store &&
        place_open_on_server(index->archive, &index->places[IN_SHARED]))
        index->is_unsaveable = false;
    index->publishes |= index->places[IN_SHARED].is_writable &&
                        (index->found_ids[IN_SHARED] || archive_is_remote(index->archive));
}

/* ---- The public call ---- */

struct summarize_request {
    const struct js_archive *archive;
    struct summary_options options;
    struct js_summarizing *outcome;
};

static void summarize(struct index *index, void *context)
{
    struct summarize_request *request = context;
    const struct summary_options *options = &request->options;
    struct js_summarizing *outcome = request->outcome;
    problems_free(&outcome->problems);
    outcome->problems = (struct problems){0};
    if (options->merges)
        memset(outcome->missing, 0, options->n_shards * sizeof *outcome->missing);
    bool is_writer = !options->shard && !options->dry_run;
    if (is_writer)
        index_follow_shared(index);
    index->keeps_no_answers = !is_writer;
    index_refresh_to_write(index, options->period, is_writer ? SIZE_MAX : 0);
    index_settle(index);
    summaries_store(index, request->archive, options, "hosts", outcome);
    /* So that the next question need not read them. */
    if (is_writer && !index->is_unsaveable) {
        sources_refresh(index, false);
        index_settle(index);
    }
}

int js_archive_summarize(struct js_archive *archive, const char *const *options,
                         struct js_summarizing **summarizing, struct js_error *error)
{
    struct summarize_request request = {archive, .outcome = calloc(1, sizeof *request.outcome)};
    int result = request.outcome ? archive_require_whole(archive, "summarizing", error)
                                 : error_no_memory(error);
    if (!result)
        result = summary_options_parse(archive, options, &request.options, error);
    if (!result && !archive->store)
        result =
            error_set(error, ENOTDIR, "summaries can be stored only in a folder or on a server");
    if (!result && request.options.merges &&
        !(request.outcome->missing =
              calloc(request.options.n_shards, sizeof *request.outcome->missing)))
        result = error_no_memory(error);
    if (!result)
        result = index_use(archive, false, false, summarize, &request, NULL, error);
    if (result < 0)
        js_summarizing_free(request.outcome);
    else
        *summarizing = request.outcome;
    return result;
}

const struct js_summarizing_info *js_summarizing_get_info(const struct js_summarizing *summarizing)
{
    return &summarizing->info;
}

size_t js_summarizing_missing(const struct js_summarizing *summarizing, size_t shard)
{
    return summarizing->missing && shard && shard <= summarizing->info.n_shards
               ? summarizing->missing[shard - 1]
               : 0;
}

const struct js_problem *js_summarizing_problem(const struct js_summarizing *summarizing,
                                                size_t index)
{
    return problems_get(&summarizing->problems, index);
}

void js_summarizing_free(struct js_summarizing *summarizing)
{
    if (!summarizing)
        return;
    problems_free(&summarizing->problems);
    free(summarizing->missing);
    free(summarizing);
}
