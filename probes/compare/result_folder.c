#include "probes/compare/result_folder.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

#include "base/text.h"
#include "probes/compare/origin.h"

static int is_result(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends(entry->d_name, ".json");
}

static int newest_first(const void *left, const void *right)
{
    const struct result *a = *(const struct result *const *)left;
    const struct result *b = *(const struct result *const *)right;
    return a->time != b->time ? ORDER(b->time, a->time) : strcmp(b->id, a->id);
}

static int read_one(struct result_folder *stored, const char *path, const struct result **out,
                    struct js_error *error)
{
    struct result *result = arena_alloc(&stored->arena, 1, sizeof *result);
    *out = result;
    return path && result ? result_read(path, &stored->arena, result, error)
                          : error_no_memory(error);
}

static int add_entry(struct result_folder *stored, const char *name, struct js_error *error)
{
    const struct result *result;
    const char *path = arena_printf(&stored->arena, "%s/%s", stored->path, name);
    int status = read_one(stored, path, &result, error);
    if (status && status != -ENOMEM) {
        stored->warn("%s; it is passed over", error->message);
        return 0;
    }
    return !status && ARRAY_PUSH(stored->results, result) ? 0 : error_no_memory(error);
}

int result_folder_read(struct result_folder *stored, struct js_error *error)
{
    struct dirent **entries;
    int count = scandir(stored->path, &entries, is_result, alphasort), status = 0;
    if (count < 0)
        return errno == ENOENT ? 0 : error_from_errno(error, stored->path);
    for (int i = 0; i < count; i++) {
        status = status ? status : add_entry(stored, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    ARRAY_SORT(stored->results, newest_first);
    return status;
}

void result_folder_close(struct result_folder *stored)
{
    free(stored->results.items);
    arena_free(&stored->arena);
}

int result_folder_name(struct result_folder *stored, struct result *result, struct js_error *error)
{
    char date[32];
    uint32_t chance;
    time_t seconds = (time_t)result->time;
    if (getrandom(&chance, sizeof chance, 0) != sizeof chance)
        return error_from_errno(error, "getrandom");
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime_r(&seconds, &(struct tm){0}));
    if (!(result->id = arena_printf(&stored->arena, "%s-%08x", date, chance)) ||
        !(result->path = arena_printf(&stored->arena, "%s/%s.json", stored->path, result->id)))
        return error_no_memory(error);
    return 0;
}

int result_folder_find(struct result_folder *stored, const char *name, const struct result **result,
                       struct js_error *error)
{
    for (size_t i = 0; i < stored->results.count; i++)
        if (text_equal((*result = stored->results.items[i])->id, name))
            return 1;
    int status = text_ends(name, ".json") ? read_one(stored, name, result, error) : 1;
    return status < 0 ? status : !status;
}

/* `dirty` is 0, 1, or -1 for either. */
static const struct result *newest_of(const struct result_folder *stored, const char *commit,
                                      int dirty)
{
    for (size_t i = 0; i < stored->results.count; i++) {
        const struct result *result = stored->results.items[i];
        if (result_same_text(result->commit, commit) && (dirty < 0 || result->dirty == dirty))
            return result;
    }
    return NULL;
}

bool result_folder_has_commit(const struct result_folder *stored, const char *commit)
{
    return newest_of(stored, commit, -1);
}

int result_folder_take_result(const struct result *result, struct side *side,
                              struct js_error *error)
{
    for (size_t i = 0; i < result->n_measurements; i++)
        if (!side_find(side, &result->measurements[i]) &&
            !ARRAY_PUSH(side->measurements, &result->measurements[i]))
            return error_no_memory(error);
    return 0;
}

struct choice {
    const char *commit;
    bool dirty;
    double earlier_than;
    const struct side *after; /* or NULL */
};

static bool shares_measurement(const struct result *result, const struct side *side)
{
    for (size_t i = 0; i < result->n_measurements; i++)
        if (side_find(side, &result->measurements[i]))
            return true;
    return false;
}

static bool is_chosen(const struct result *result, const struct choice *choice)
{
    return result_same_text(result->commit, choice->commit) && result->dirty == choice->dirty &&
           (!choice->earlier_than || result->time < choice->earlier_than);
}

static int take_chosen(const struct result_folder *stored, const struct choice *choice,
                       struct side *side, struct js_error *error)
{
    const char *host = choice->after ? side_result(choice->after)->machine[MACHINE_HOST] : NULL;
    int status = 0;
    for (int any_host = !host; any_host < 2; any_host++) {
        for (size_t i = 0; i < stored->results.count && !status; i++) {
            const struct result *result = stored->results.items[i];
            /* With no commit to bound them, unrelated results would go back for ever. */
            if (is_chosen(result, choice) &&
                (any_host || result_same_text(result->machine[MACHINE_HOST], host)) &&
                (choice->commit || !choice->after || shares_measurement(result, choice->after)))
                status = result_folder_take_result(result, side, error);
        }
    }
    return status;
}

int result_folder_take_commit(struct result_folder *stored, const char *commit,
                              const struct side *after, struct side *side, struct js_error *error)
{
    const struct result *newest = newest_of(stored, commit, -1);
    if (!newest)
        return error_set(error, ENOENT, "commit %.12s has no results in %s; run jobstats matrix",
                         commit, stored->path);
    struct choice choice = {.commit = commit,
                            .dirty = after ? !newest_of(stored, commit, false) : newest->dirty,
                            .after = after};
    return take_chosen(stored, &choice, side, error);
}

int result_folder_take_latest(struct result_folder *stored, struct side *side,
                              struct js_error *error)
{
    const struct result *const *results = stored->results.items;
    if (!stored->results.count)
        return error_set(error, ENOENT, "there are no results in %s; run jobstats matrix",
                         stored->path);
    int status = 0;
    for (size_t i = 0; i < stored->results.count && results[i]->time == results[0]->time; i++)
        status = status ? status : result_folder_take_result(results[i], side, error);
    return status;
}

static int nearest_ancestor(struct result_folder *stored, const struct side *after,
                            const char **commit, struct js_error *error)
{
    const struct result *later = side_result(after);
    struct names measured = {0};
    char *lines = NULL, *rest;
    int status = git_ancestors(later->commit, &stored->arena, &lines, error);
    for (size_t i = 0; i < stored->results.count && !status; i++) {
        const struct result *result = stored->results.items[i];
        /* A dirty tree is a child of its commit. */
        if (result->commit && !result->dirty && shares_measurement(result, after) &&
            (later->dirty || !text_equal(result->commit, later->commit)) &&
            names_add(&measured, result->commit) < 0)
            status = error_no_memory(error);
    }
    *commit = status ? NULL : strtok_r(lines, "\n", &rest);
    while (*commit && names_find(&measured, *commit) < 0)
        *commit = strtok_r(NULL, "\n", &rest);
    names_free(&measured);
    if (!status && !*commit)
        return error_set(error, ENOENT,
                         "no ancestor of %.12s has results of the same commands from a clean tree; "
                         "name what to compare (see jobstats matrix --list)",
                         later->commit);
    return status;
}

int result_folder_take_baseline(struct result_folder *stored, const struct side *after,
                                struct side *side, struct js_error *error)
{
    const struct result *later = side_result(after);
    struct choice choice = {.after = after, .earlier_than = later->commit ? 0 : later->time};
    int status = later->commit ? nearest_ancestor(stored, after, &choice.commit, error) : 0;
    if (!status)
        status = take_chosen(stored, &choice, side, error);
    if (!status && !side->measurements.count)
        return error_set(error, ENOENT, "%s has no earlier result of the same commands",
                         stored->path);
    return status;
}
