/* Retention: finds the cut, has summaries stored up to it, and removes what only those runs need.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/calendar.h"
#include "base/text.h"
#include "reader/prune/holdings.h"
#include "reader/runs/filter.h"

struct js_pruning {
    struct js_pruning_info info;
    ARRAY(struct js_pruned_file) files;
    struct problems problems;
    struct holdings holdings;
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
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *retention = (struct retention){.now = now.tv_sec * NS_PER_SECOND, .max_size = UINT64_MAX};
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
    const struct holding *a = left, *b = right;
    return a->needed != b->needed ? ORDER(a->needed, b->needed) : ORDER(a->files, b->files);
}

/* The earliest cut that keeps to the retention, or the latest that there can be. */
static int64_t find_cut(const struct js_pruning *pruning, const struct retention *retention)
{
    const struct holdings *holdings = &pruning->holdings;
    int64_t cut = retention->before;
    uint64_t left = pruning->info.bytes_left;
    for (size_t i = 0; i < holdings->list.count && left > retention->max_size; i++) {
        const struct holding *holding = &holdings->list.items[i];
        if (holding->needed >= retention->now)
            break;
        left -= holding->size;
        cut = holding->needed >= cut ? holding->needed + 1 : cut;
    }
    return cut;
}

static int store_summaries(struct js_archive *archive, const struct retention *retention,
                           struct js_pruning *pruning, struct js_error *error)
{
    char until[32];
    snprintf(until, sizeof until, "%" PRId64, pruning->info.cut / NS_PER_SECOND + 1);
    const char *const options[] = {"until", until, "dry_run", retention->dry_run ? "yes" : "no",
                                   NULL};
    struct js_summarizing *done = NULL;
    int result = js_archive_summarize(archive, options, &done, error);
    if (result < 0)
        return error_set(error, -result, "nothing was pruned, since summaries cannot be stored: %s",
                         error ? error->message : "");
    const struct js_summarizing_info *info = js_summarizing_get_info(done);
    pruning->info.n_summarized = info->n_made;
    pruning->info.n_failed += info->n_failed;
    for (size_t i = 0; info->n_failed && js_summarizing_problem(done, i); i++) {
        const struct js_problem *problem = js_summarizing_problem(done, i);
        problems_add(&pruning->problems, problem->kind, problem->file, problem->place, "%s",
                     problem->cause);
    }
    js_summarizing_free(done);
    return 0;
}

/* The packed file goes last, so that what a kill leaves is as good as the whole. False if there is
 * no point in going on. */
static bool remove_holding(struct store *store, const struct holding *holding, bool dry_run,
                           struct js_pruning *pruning)
{
    struct js_pruning_info *info = &pruning->info;
    for (size_t i = 0; i < holding->n_files; i++) {
        const struct stored_file *file = &holding->files[i];
        struct js_error error;
        int result = dry_run ? 0 : store_remove(store, file->path, &error);
        if (result < 0) {
            problems_add(&pruning->problems, JS_PROBLEM_ODD, file->path, "", "not removed: %s",
                         error.message);
            info->n_failed++;
            return !store_is_url(store_location(store)) && result != -EROFS;
        }
        pruning->files.items[pruning->files.count++] =
            (struct js_pruned_file){file->path, file->size, holding->last};
        info->n_removed++;
        info->n_left--;
        info->bytes_removed += file->size;
        info->bytes_left -= file->size;
    }
    return true;
}

static int survey(struct js_archive *archive, int64_t now, struct js_pruning *pruning,
                  struct js_error *error)
{
    struct holdings *holdings = &pruning->holdings;
    struct js_pruning_info *info = &pruning->info;
    holdings_free(holdings);
    int result = holdings_find(archive, now, info->cut, holdings, error);
    ARRAY_SORT(holdings->list, least_needed_first);
    info->n_left = info->bytes_left = 0;
    for (size_t i = 0; i < holdings->list.count; i++) {
        info->n_left += holdings->list.items[i].n_files;
        info->bytes_left += holdings->list.items[i].size;
    }
    return result;
}

/* The second survey takes no one's word: it finds the files and their runs' summaries together. */
static int prepare(struct js_archive *archive, const struct retention *retention,
                   struct js_pruning *pruning, struct js_error *error)
{
    const struct holdings *holdings = &pruning->holdings;
    int result = survey(archive, retention->now, pruning, error);
    if (result < 0)
        return result;
    pruning->info.cut = find_cut(pruning, retention);
    if (!holdings->list.count || holdings->list.items->needed >= pruning->info.cut)
        return 0;
    result = store_summaries(archive, retention, pruning, error);
    return result < 0 || retention->dry_run ? result
                                            : survey(archive, retention->now, pruning, error);
}

static int apply(struct js_archive *archive, const struct retention *retention,
                 struct js_pruning *pruning, struct js_error *error)
{
    const struct holdings *holdings = &pruning->holdings;
    struct js_pruning_info *info = &pruning->info;
    if (!ARRAY_RESERVE(pruning->files, info->n_left + 1))
        return error_no_memory(error);
    for (size_t i = 0; i < holdings->list.count; i++) {
        const struct holding *holding = &holdings->list.items[i];
        if (!holding->is_sound)
            problems_add(&pruning->problems, JS_PROBLEM_UNREADABLE,
                         holding->files[holding->n_files - 1].path, "",
                         "it is kept, since it cannot be read as samples of ours");
        else if (holding->needed >= info->cut)
            info->n_held += holding->last < info->cut ? holding->n_files : 0;
        else if (!remove_holding(archive->store, holding, retention->dry_run, pruning))
            break;
    }
    info->is_over_size = info->bytes_left > retention->max_size;
    return pruning->problems.out_of_memory ? error_no_memory(error) : 0;
}

int js_archive_prune(struct js_archive *archive, const char *const *options,
                     struct js_pruning **pruning, struct js_error *error)
{
    struct retention retention;
    int result = read_options(archive, options, &retention, error);
    if (result < 0)
        return result;
    if (!archive->store)
        return error_set(error, ENOTDIR, "only a folder of hosts, or a URL of one, can be pruned");
    struct js_pruning *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    result = prepare(archive, &retention, made, error);
    if (!result)
        result = apply(archive, &retention, made, error);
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
    holdings_free(&pruning->holdings);
    free(pruning);
}
