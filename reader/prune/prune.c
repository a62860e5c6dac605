/* Retention: finds the cut, has summaries stored up to it, and removes what only those runs need.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/calendar.h"
#include "base/text.h"
#include "reader/index/nodes.h"
#include "reader/index/query.h"
#include "reader/index/refresh.h"
#include "reader/index/sources.h"
#include "reader/prune/file_sets.h"
#include "reader/prune/summarize.h"
#include "reader/summaries/folder.h"

struct js_pruning {
    struct js_pruning_info info;
    ARRAY(struct js_pruned_file) files;
    struct problems problems;
    struct file_sets sets;
};

struct retention {
    int64_t now, before; /* the second is 0 if there is no limit on age */
    uint64_t max_size;
    bool dry_run;
};

/* Whoever writes 6m for six months would lose the whole archive. */
static int check_unit(const char *value, struct js_error *error)
{
    size_t length = strlen(value);
    int64_t seconds;
    if (length > 1 && (value[length - 1] | 0x20) == 'm' && calendar_parse_duration(value, &seconds))
        return error_set(error, EINVAL, "m could be minutes or months; write min, or d for days");
    return 0;
}

static int parse_age(const char *value, int64_t now, int64_t *before, struct js_error *error)
{
    int64_t seconds;
    if (!*value || text_is_digit(value[strlen(value) - 1]) ||
        !calendar_parse_duration(value, &seconds))
        return error_set(error, EINVAL, "it is not an age with a unit, such as 90d, 26w or 2y");
    *before = seconds < now / NS_PER_SECOND ? now - seconds * NS_PER_SECOND : 1;
    return 0;
}

static int parse_time(const struct js_archive *archive, const char *value, int64_t now,
                      int64_t *before, struct js_error *error)
{
    struct filter filter = {0};
    int result = filter_parse(archive, (const char *const[]){"until", value, NULL}, &filter, NULL);
    *before = filter.period.until < 0 ? 1 : filter.period.until + (filter.period.until < INT64_MAX);
    filter_free(&filter);
    if (result == -ENOMEM)
        return error_no_memory(error);
    if (result < 0 || !*value)
        return error_set(error, EINVAL,
                         "it is not a time such as 2024-03-01 or '2024-03-01 14:00'");
    return *before > now + NS_PER_SECOND ? error_set(error, EINVAL, "it is in the future") : 0;
}

static int take_option(const struct js_archive *archive, const char *name, const char *value,
                       struct retention *retention, struct js_error *error)
{
    if (text_equal(name, "dry_run")) {
        retention->dry_run = text_equal(value, "yes");
        return retention->dry_run || text_equal(value, "no")
                   ? 0
                   : error_set(error, EINVAL, "it is neither yes nor no");
    }
    if (text_equal(name, "max_size"))
        return *value && !text_is_digit(value[strlen(value) - 1]) &&
                       text_to_size(value, &retention->max_size)
                   ? 0
                   : error_set(error, EINVAL, "it is not a size with a unit, such as 500G or 1.5T");
    bool is_age = text_equal(name, "older_than");
    if (!is_age && !text_equal(name, "before"))
        return error_set(error, EINVAL, "there is no such option");
    if (retention->before)
        return error_set(error, EINVAL, "an age or a time has already been given");
    int result = check_unit(value, error);
    return result < 0 ? result
           : is_age   ? parse_age(value, retention->now, &retention->before, error)
                      : parse_time(archive, value, retention->now, &retention->before, error);
}

static int read_options(const struct js_archive *archive, const char *const *options,
                        struct retention *retention, struct js_error *error)
{
    int64_t now = clock_wall() / NS_PER_SECOND * NS_PER_SECOND;
    *retention = (struct retention){.now = now, .max_size = UINT64_MAX};
    for (; options && options[0]; options += 2) {
        struct js_error cause;
        if (!options[1])
            return error_set(error, EINVAL, "%s has no value", options[0]);
        int result = take_option(archive, options[0], options[1], retention, &cause);
        if (result < 0)
            return error_set(error, -result, "%s '%s': %s", options[0], options[1], cause.message);
    }
    if (!retention->before && retention->max_size == UINT64_MAX)
        return error_set(error, EINVAL, "pruning needs an age, a time or a size");
    return 0;
}

static int least_needed_first(const void *left, const void *right)
{
    const struct file_set *a = left, *b = right;
    return a->needed != b->needed ? ORDER(a->needed, b->needed) : ORDER(a->files, b->files);
}

/* The earliest cut that keeps to the retention, or the latest that there can be. */
static int64_t find_cut(const struct js_pruning *pruning, const struct retention *retention)
{
    const struct file_sets *sets = &pruning->sets;
    int64_t cut = retention->before;
    uint64_t left = pruning->info.bytes_left;
    for (size_t i = 0; i < sets->list.count && left > retention->max_size; i++) {
        const struct file_set *set = &sets->list.items[i];
        if (set->needed >= retention->now)
            break;
        left -= set->size;
        cut = set->needed >= cut ? set->needed + 1 : cut;
    }
    return cut;
}

static void store_summaries(struct index *index, const struct retention *retention,
                            struct js_pruning *pruning)
{
    struct summary_options options = {.period = {0, pruning->info.cut + NS_PER_SECOND},
                                      .now = retention->now,
                                      .ended_before = INT64_MAX,
                                      .dry_run = retention->dry_run};
    struct js_summarizing done = {0};
    if (!index_is_good(index))
        return;
    summaries_store(index, index->archive, &options, HAS_FILES, &done);
    if (!index_is_good(index)) {
        struct js_error cause = index->failure;
        error_format(&index->failure, cause.code,
                     "nothing was pruned, since summaries cannot be stored: %s", cause.message);
    }
    pruning->info.n_summarized = done.info.n_made;
    pruning->info.n_failed += done.info.n_failed;
    if (done.info.n_failed)
        problems_append(&pruning->problems, &done.problems);
    problems_free(&done.problems);
}

/* The packed file goes last, so that what a kill leaves is as good as the whole. False if there is
 * no point in going on. */
static bool remove_set(struct store *store, const struct file_set *set, bool dry_run,
                       struct js_pruning *pruning)
{
    struct js_pruning_info *info = &pruning->info;
    for (size_t i = 0; i < set->n_files; i++) {
        const struct stored_file *file = &set->files[i];
        struct js_error error;
        int result = dry_run ? 0 : store_remove(store, file->path, &error);
        if (result < 0) {
            problems_add(&pruning->problems, JS_PROBLEM_ODD, file->path, "", "not removed: %s",
                         error.message);
            info->n_failed++;
            return !store_is_url(store_location(store)) && result != -EROFS;
        }
        pruning->files.items[pruning->files.count++] =
            (struct js_pruned_file){file->path, file->size, set->last};
        info->n_removed++;
        info->n_left--;
        info->bytes_removed += file->size;
        info->bytes_left -= file->size;
    }
    return true;
}

/* It may tell of runs that nothing else does, and a summary made without it is never mended. */
static void check_accounting(struct index *index)
{
    struct problems problems = {0};
    const struct js_problem *problem;
    sources_add_problems(index, &problems);
    index_note_memory(index, !problems.out_of_memory);
    for (size_t i = 0; (problem = problems_get(&problems, i)); i++)
        if (problem->kind == JS_PROBLEM_UNREADABLE)
            index_note(index, error_set(&index->cause, EIO,
                                        "nothing was pruned, since %s cannot be read: %s",
                                        problem->file, problem->cause));
    problems_free(&problems);
}

static void survey(struct index *index, int64_t cut, int64_t summarized_before,
                   struct js_pruning *pruning)
{
    check_accounting(index);
    file_sets_free(&pruning->sets);
    file_sets_find(index, cut, summarized_before, &pruning->sets);
    ARRAY_SORT(pruning->sets.list, least_needed_first);
    pruning->info.n_left = pruning->sets.n_files;
    pruning->info.bytes_left = pruning->sets.size;
}

/* Before anything is removed every file is examined, and the summaries are read back. */
static void prepare(struct index *index, const struct retention *retention,
                    struct js_pruning *pruning)
{
    const struct file_sets *sets = &pruning->sets;
    bool is_by_size = false;
    for (size_t thorough_below = 0;; thorough_below = SIZE_MAX) {
        index_refresh_to_write(index, ALL_TIME, thorough_below);
        index_settle(index);
        survey(index, is_by_size ? INT64_MAX : retention->before, 0, pruning);
        if (!is_by_size && (is_by_size = sets->size > retention->max_size))
            survey(index, INT64_MAX, 0, pruning);
        pruning->info.cut = find_cut(pruning, retention);
        if (!index_is_good(index) || !sets->list.count ||
            sets->list.items->needed >= pruning->info.cut)
            return;
        if (thorough_below)
            break;
    }
    store_summaries(index, retention, pruning);
    if (retention->dry_run)
        return;
    sources_refresh(index, true);
    samples_refresh(index, &(struct refresh_scope){0});
    index_settle(index);
    survey(index, is_by_size ? INT64_MAX : retention->before, pruning->info.cut, pruning);
    if (!sets->list.count || sets->list.items->needed >= pruning->info.cut)
        return;
    nodes_keep(index);
    if (index_is_good(index))
        index_note(index, pruning_record(index->archive, pruning->info.cut, &index->cause));
}

static void hold(const struct file_set *set, struct js_pruning *pruning)
{
    if (set->last >= pruning->info.cut)
        return;
    pruning->info.n_held += set->n_files;
    if (set->late_job)
        problems_add(&pruning->problems, JS_PROBLEM_ODD, set->files[set->n_files - 1].path, "",
                     "it is kept, since it has samples of job %s that arrived after the rest was "
                     "pruned, and are in no summary",
                     set->late_job);
}

static int apply(struct js_archive *archive, const struct retention *retention,
                 struct js_pruning *pruning, struct js_error *error)
{
    const struct file_sets *sets = &pruning->sets;
    struct js_pruning_info *info = &pruning->info;
    if (!ARRAY_RESERVE(pruning->files, info->n_left + 1))
        return error_no_memory(error);
    for (size_t i = 0; i < sets->list.count; i++) {
        const struct file_set *set = &sets->list.items[i];
        if (!set->is_sound)
            problems_add(&pruning->problems, JS_PROBLEM_UNREADABLE,
                         set->files[set->n_files - 1].path, "",
                         "it is kept, since it cannot be read as samples of ours");
        else if (set->needed >= info->cut)
            hold(set, pruning);
        else if (!remove_set(archive->store, set, retention->dry_run, pruning))
            break;
    }
    info->is_over_size = info->bytes_left > retention->max_size;
    return pruning->problems.out_of_memory ? error_no_memory(error) : 0;
}

struct prune_request {
    struct retention retention;
    struct js_pruning *pruning;
};

static void plan(struct index *index, void *context)
{
    struct prune_request *request = context;
    request->pruning->info = (struct js_pruning_info){0};
    request->pruning->problems.list.count = 0;
    if (!(index->keeps_no_answers = request->retention.dry_run))
        index_follow_shared(index);
    prepare(index, &request->retention, request->pruning);
}

/* So that the next question need not find out what is gone. */
static void forget_removed(struct index *index, void *context)
{
    (void)context;
    index_follow_shared(index);
    if (index->is_unsaveable)
        return;
    sources_refresh(index, false);
    samples_refresh(index, &(struct refresh_scope){
                               .thorough_below = archive_is_remote(index->archive) ? SIZE_MAX : 0});
    index_commit(index);
    index_save(index);
}

int js_archive_prune(struct js_archive *archive, const char *const *options,
                     struct js_pruning **pruning, struct js_error *error)
{
    struct retention retention;
    int result = read_options(archive, options, &retention, error);
    if (result < 0)
        return result;
    if (archive->view.user || archive->view.cluster)
        return error_set(
            error, EPERM,
            "pruning is of the whole archive, and not of one viewer's or cluster's jobs");
    if (!archive->store)
        return error_set(error, ENOTDIR, "only a folder of hosts, or a URL of one, can be pruned");
    struct js_pruning *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    result = index_use(archive, false, false, plan, &(struct prune_request){retention, made}, NULL,
                       error);
    if (!result)
        result = apply(archive, &retention, made, error);
    if (!result && made->info.n_removed && !retention.dry_run)
        index_use(archive, false, false, forget_removed, NULL, NULL, NULL);
    if (result < 0)
        js_pruning_free(made);
    else
        *pruning = made;
    return result;
}

const struct js_pruning_info *js_pruning_get_info(const struct js_pruning *pruning)
{
    return &pruning->info;
}

const struct js_pruned_file *js_pruning_file(const struct js_pruning *pruning, size_t index)
{
    return index < pruning->files.count ? &pruning->files.items[index] : NULL;
}

const struct js_problem *js_pruning_problem(const struct js_pruning *pruning, size_t index)
{
    return problems_get(&pruning->problems, index);
}

void js_pruning_free(struct js_pruning *pruning)
{
    if (!pruning)
        return;
    free(pruning->files.items);
    problems_free(&pruning->problems);
    file_sets_free(&pruning->sets);
    free(pruning);
}
