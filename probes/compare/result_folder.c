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

static int read_one(struct shelf *shelf, const char *path, const struct result **out,
                    struct js_error *error)
{
    struct result *result = arena_alloc(&shelf->arena, 1, sizeof *result);
    *out = result;
    return path && result ? result_read(path, &shelf->arena, result, error)
                          : error_no_memory(error);
}

static int add_entry(struct shelf *shelf, const char *name, struct js_error *error)
{
    const struct result *result;
    const char *path = arena_printf(&shelf->arena, "%s/%s", shelf->folder, name);
    int status = read_one(shelf, path, &result, error);
    if (status && status != -ENOMEM) {
        shelf->warn("%s; it is passed over", error->message);
        return 0;
    }
    return !status && ARRAY_PUSH(shelf->results, result) ? 0 : error_no_memory(error);
}

int shelf_read(struct shelf *shelf, struct js_error *error)
{
    struct dirent **entries;
    int count = scandir(shelf->folder, &entries, is_result, alphasort), status = 0;
    if (count < 0)
        return errno == ENOENT ? 0 : error_from_errno(error, shelf->folder);
    for (int i = 0; i < count; i++) {
        status = status ? status : add_entry(shelf, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    ARRAY_SORT(shelf->results, newest_first);
    return status;
}

void shelf_close(struct shelf *shelf)
{
    free(shelf->results.items);
    arena_free(&shelf->arena);
}

int shelf_name(struct shelf *shelf, struct result *result, struct js_error *error)
{
    char date[32];
    uint32_t chance;
    time_t seconds = (time_t)result->time;
    if (getrandom(&chance, sizeof chance, 0) != sizeof chance)
        return error_from_errno(error, "getrandom");
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime_r(&seconds, &(struct tm){0}));
    if (!(result->id = arena_printf(&shelf->arena, "%s-%08x", date, chance)) ||
        !(result->path = arena_printf(&shelf->arena, "%s/%s.json", shelf->folder, result->id)))
        return error_no_memory(error);
    return 0;
}

int shelf_find(struct shelf *shelf, const char *name, const struct result **result,
               struct js_error *error)
{
    for (size_t i = 0; i < shelf->results.count; i++)
        if (text_equal((*result = shelf->results.items[i])->id, name))
            return 1;
    int status = text_ends(name, ".json") ? read_one(shelf, name, result, error) : 1;
    return status < 0 ? status : !status;
}

/* `dirty` is 0, 1, or -1 for either. */
static const struct result *newest_of(const struct shelf *shelf, const char *commit, int dirty)
{
    for (size_t i = 0; i < shelf->results.count; i++) {
        const struct result *result = shelf->results.items[i];
        if (result_same_text(result->commit, commit) && (dirty < 0 || result->dirty == dirty))
            return result;
    }
    return NULL;
}

bool shelf_has_commit(const struct shelf *shelf, const char *commit)
{
    return newest_of(shelf, commit, -1);
}

int shelf_take_result(const struct result *result, struct side *side, struct js_error *error)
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

static int take_chosen(const struct shelf *shelf, const struct choice *choice, struct side *side,
                       struct js_error *error)
{
    const char *host = choice->after ? side_result(choice->after)->machine[MACHINE_HOST] : NULL;
    int status = 0;
    for (int any_host = !host; any_host < 2; any_host++) {
        for (size_t i = 0; i < shelf->results.count && !status; i++) {
            const struct result *result = shelf->results.items[i];
            /* With no commit to bound them, unrelated results would go back for ever. */
            if (is_chosen(result, choice) &&
                (any_host || result_same_text(result->machine[MACHINE_HOST], host)) &&
                (choice->commit || !choice->after || shares_measurement(result, choice->after)))
                status = shelf_take_result(result, side, error);
        }
    }
    return status;
}

int shelf_take_commit(struct shelf *shelf, const char *commit, const struct side *after,
                      struct side *side, struct js_error *error)
{
    const struct result *newest = newest_of(shelf, commit, -1);
    if (!newest)
        return error_set(error, ENOENT, "commit %.12s has no results in %s; run jobstats matrix",
                         commit, shelf->folder);
    struct choice choice = {.commit = commit,
                            .dirty = after ? !newest_of(shelf, commit, false) : newest->dirty,
                            .after = after};
    return take_chosen(shelf, &choice, side, error);
}

int shelf_take_latest(struct shelf *shelf, struct side *side, struct js_error *error)
{
    const struct result *const *results = shelf->results.items;
    if (!shelf->results.count)
        return error_set(error, ENOENT, "there are no results in %s; run jobstats matrix",
                         shelf->folder);
    int status = 0;
    for (size_t i = 0; i < shelf->results.count && results[i]->time == results[0]->time; i++)
        status = status ? status : shelf_take_result(results[i], side, error);
    return status;
}

static int nearest_ancestor(struct shelf *shelf, const struct side *after, const char **commit,
                            struct js_error *error)
{
    const struct result *later = side_result(after);
    struct names measured = {0};
    char *lines = NULL, *rest;
    int status = git_ancestors(later->commit, &shelf->arena, &lines, error);
    for (size_t i = 0; i < shelf->results.count && !status; i++) {
        const struct result *result = shelf->results.items[i];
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

int shelf_take_baseline(struct shelf *shelf, const struct side *after, struct side *side,
                        struct js_error *error)
{
    const struct result *later = side_result(after);
    struct choice choice = {.after = after, .earlier_than = later->commit ? 0 : later->time};
    int status = later->commit ? nearest_ancestor(shelf, after, &choice.commit, error) : 0;
    if (!status)
        status = take_chosen(shelf, &choice, side, error);
    if (!status && !side->measurements.count)
        return error_set(error, ENOENT, "%s has no earlier result of the same commands",
                         shelf->folder);
    return status;
}
