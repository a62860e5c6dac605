/* Finding one run, and listing all. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/archive.h"
#include "reader/jobs/run.h"

struct js_list {
    struct js_archive *archive;
    struct inventory *inventory;
    struct outlines outlines;
    ARRAY(const struct outline *) by_start;
    size_t next;
    struct problems problems;
};

static int say_not_found(const struct js_archive *archive, const struct inventory *inventory,
                         const char *job, struct js_error *error)
{
    struct suggestions suggestions = {.wanted = job};
    char nearest[400], damage[600] = "";
    for (size_t i = 0; i < inventory->chapters.count; i++) {
        const struct chapter *chapter = inventory->chapters.items[i];
        for (size_t j = 0; j < chapter->stretches.count; j++)
            suggestions_offer(&suggestions, chapter->stretches.items[j].job);
    }
    for (size_t i = 0; i < inventory->troubled.count && !*damage; i++) {
        const struct js_problem *problem = problems_get(&inventory->troubled.items[i]->problems, 0);
        if (problem->loses_data || !inventory->chapters.count)
            snprintf(damage, sizeof damage, " (not all could be read: %s: %s%s%s)", problem->file,
                     problem->place, *problem->place ? ": " : "", problem->cause);
    }
    return error_set(error, ENOENT, "no job '%s' in %s%s%s", job,
                     archive->path ? archive->path : "the archive",
                     suggestions.count ? suggestions_format(&suggestions, nearest, sizeof nearest)
                                       : ", which holds no jobs",
                     damage);
}

static int pick_run(struct js_archive *archive, struct inventory *inventory, const char *id,
                    const uint64_t *number, struct js_run **run, struct js_error *error)
{
    struct outlines outlines = {0};
    int result = outlines_find(inventory, id, &outlines);
    size_t count = outlines.list.count;
    if (result < 0)
        result = error_no_memory(error);
    else if (!count)
        result = say_not_found(archive, inventory, id, error);
    else if (number && (*number < 1 || *number > count))
        result = error_set(error, ENOENT, "job %s has no run %llu; its runs are %s@1 to %s@%zu", id,
                           (unsigned long long)*number, id, id, count);
    else
        result = run_new(archive, inventory, &outlines.list.items[(number ? *number : count) - 1],
                         run, error);
    outlines_free(&outlines);
    return result;
}

int js_archive_find(struct js_archive *archive, const char *job, struct js_run **run,
                    struct js_error *error)
{
    const char *at = strrchr(job, '@');
    uint64_t number;
    bool numbered = at && text_to_u64(at + 1, &number);
    char *id = strndup(job, numbered ? (size_t)(at - job) : strlen(job));
    if (!id)
        return error_no_memory(error);
    struct inventory *inventory = NULL;
    int result = inventory_take(archive, id, false, &inventory, error);
    if (!result)
        result = pick_run(archive, inventory, id, numbered ? &number : NULL, run, error);
    inventory_unref(inventory);
    free(id);
    return result;
}

static int by_start(const void *left, const void *right)
{
    const struct js_run_info *a = &(*(const struct outline *const *)left)->info;
    const struct js_run_info *b = &(*(const struct outline *const *)right)->info;
    return a->start != b->start ? ORDER(a->start, b->start) : strverscmp(a->job, b->job);
}

static bool fill_list(struct js_list *list)
{
    if (outlines_find(list->inventory, NULL, &list->outlines) < 0)
        return false;
    for (size_t i = 0; i < list->outlines.list.count; i++)
        if (!ARRAY_PUSH(list->by_start, &list->outlines.list.items[i]))
            return false;
    ARRAY_SORT(list->by_start, by_start);
    for (size_t i = 0; i < list->inventory->troubled.count; i++)
        problems_append(&list->problems, &list->inventory->troubled.items[i]->problems);
    return !list->problems.out_of_memory;
}

int js_run_summarize_briefly(struct js_run *run, struct js_summary **summary,
                             struct js_error *error)
{
    return js_run_summarize(run, summary, error);
}

int js_archive_list(struct js_archive *archive, const char *const *filter, struct js_list **list,
                    struct js_error *error)
{
    if (filter && *filter)
        return error_set(error, EINVAL, "there is no filter '%s'", *filter);
    struct js_list *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->archive = archive_ref(archive);
    int result = inventory_take(archive, NULL, false, &made->inventory, error);
    if (!result && !fill_list(made))
        result = error_no_memory(error);
    if (result < 0)
        js_list_free(made);
    else
        *list = made;
    return result;
}

int js_list_next(struct js_list *list, struct js_run **run, struct js_error *error)
{
    if (list->next == list->by_start.count)
        return 0;
    int result =
        run_new(list->archive, list->inventory, list->by_start.items[list->next++], run, error);
    return result < 0 ? result : 1;
}

const struct js_problem *js_list_problem(const struct js_list *list, size_t index)
{
    return problems_get(&list->problems, index);
}

void js_list_free(struct js_list *list)
{
    if (!list)
        return;
    free(list->by_start.items);
    outlines_free(&list->outlines);
    problems_free(&list->problems);
    inventory_unref(list->inventory);
    js_archive_unref(list->archive);
    free(list);
}
