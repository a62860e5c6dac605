/* Listing runs. */
#include <stdlib.h>
#include <string.h>

#include "reader/core/archive.h"
#include "reader/index/brief.h"
#include "reader/runs/files.h"
#include "reader/runs/filter.h"
#include "reader/runs/run.h"

struct row {
    const struct outline *outline;
    const struct filter *filter;
    struct field_value *keys; /* for sorting */
    struct bytes brief;       /* if choosing it took its summary */
};

struct js_list {
    struct js_archive *archive;
    struct filter filter;
    struct inventory *inventory;
    struct outlines outlines;
    ARRAY(struct row) rows;
    size_t next;
    struct problems problems;
    struct arena memory;
};

static int by_keys(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    for (size_t i = 0; i < a->filter->sort.count; i++) {
        bool a_known = field_value_known(a->keys[i]), b_known = field_value_known(b->keys[i]);
        if (a_known != b_known)
            return a_known ? -1 : 1;
        int order = a_known ? field_value_order(a->keys[i], b->keys[i]) : 0;
        if (order)
            return a->filter->sort.items[i].descending ? -order : order;
    }
    int order = ORDER(outline_time(a->outline), outline_time(b->outline));
    order = order ? order : strverscmp(a->outline->info.job, b->outline->info.job);
    return order ? order : ORDER(a->outline->info.number, b->outline->info.number);
}

static void set_keys(const struct row *row, const struct js_summary *summary)
{
    for (size_t i = 0; i < row->filter->sort.count; i++)
        row->keys[i] =
            field_value(row->filter->sort.items[i].field, &(struct subject){row->outline, summary});
}

static enum truth test(const struct row *row, const struct js_summary *summary)
{
    const struct formula *where = row->filter->where;
    return where ? condition_test(where, &(struct subject){row->outline, summary}) : TRUTH_YES;
}

/* Takes the runs that may pass, as far as can be said without reading their samples. */
static int add_rows(struct js_list *list, struct js_error *error)
{
    const struct filter *filter = &list->filter;
    for (size_t i = 0; i < list->outlines.list.count; i++) {
        struct row row = {.outline = &list->outlines.list.items[i], .filter = filter};
        int passes = filter_passes(filter, row.outline, error);
        if (passes < 0)
            return passes;
        if (!passes || test(&row, NULL) == TRUTH_NO)
            continue;
        row.keys = arena_alloc(&list->memory, filter->sort.count, sizeof *row.keys);
        if (!row.keys || !ARRAY_PUSH(list->rows, row))
            return error_no_memory(error);
        set_keys(&row, NULL);
    }
    return 0;
}

/* 1 if the row stays. A run that cannot be read is a problem, and its metrics are unknown. */
static int examine(struct js_list *list, struct row *row, struct js_error *error)
{
    const struct filter *filter = &list->filter;
    enum truth passes = test(row, NULL);
    if (!filter->sort_needs_summary && (passes == TRUTH_YES || !filter->where_needs_summary))
        return passes == TRUTH_YES;
    struct js_run *run = NULL;
    struct js_summary *summary = NULL;
    struct js_error failure;
    int result = run_new(list->archive, list->inventory, row->outline, &run, &failure);
    struct bytes brief = {0};
    if (!result)
        result = brief_get(run, &brief, &failure);
    if (!result)
        result = brief_open(run, brief.data, brief.size, &summary, &failure);
    if (result < 0)
        problems_add(&list->problems, JS_PROBLEM_UNREADABLE, list->archive->path, "",
                     "job %s has no metrics: %s", row->outline->info.job, failure.message);
    set_keys(row, summary);
    passes = test(row, summary);
    if (summary && passes == TRUTH_YES &&
        (row->brief.data = arena_copy(&list->memory, brief.data, brief.size, 1)))
        row->brief.size = brief.size;
    free(brief.data);
    js_summary_free(summary);
    js_run_unref(run);
    if (result == -EREMOTEIO)
        return error_set(error, EREMOTEIO, "%s", failure.message);
    return result == -ENOMEM ? error_no_memory(error) : passes == TRUTH_YES;
}

static int choose_rows(struct js_list *list, struct js_error *error)
{
    const struct filter *filter = &list->filter;
    size_t n_kept = 0, enough = filter->sort_needs_summary ? SIZE_MAX : filter->limit;
    ARRAY_SORT(list->rows, by_keys);
    for (size_t i = 0; i < list->rows.count && n_kept < enough; i++) {
        int stays = examine(list, &list->rows.items[i], error);
        if (stays < 0)
            return stays;
        if (stays)
            list->rows.items[n_kept++] = list->rows.items[i];
    }
    list->rows.count = n_kept;
    if (filter->sort_needs_summary)
        ARRAY_SORT(list->rows, by_keys);
    list->rows.count = n_kept < filter->limit ? n_kept : filter->limit;
    return 0;
}

static void tell_of_pruned(struct js_list *list)
{
    size_t count = 0;
    for (size_t i = 0; i < list->rows.count; i++)
        count += list->rows.items[i].outline->info.pruned;
    if (count)
        problems_add(&list->problems, JS_PROBLEM_ODD, SUMMARIES_FOLDER, "",
                     "the samples of %zu run%s were pruned, so stored summaries answer for them",
                     count, count == 1 ? "" : "s");
}

static int fill_list(struct js_list *list, struct js_error *error)
{
    const struct filter *filter = &list->filter;
    struct selection selection = {.period = filter->period};
    if (filter->running == TRUTH_YES && selection.period.since < filter->now - NS_PER_SECOND)
        selection.period = (struct period){filter->now - NS_PER_SECOND, INT64_MAX};
    int result =
        outlines_select(list->archive, &selection, &list->inventory, &list->outlines, error);
    if (result < 0 || (result = add_rows(list, error)) < 0)
        return result;
    problems_append(&list->problems, &list->inventory->ledger.problems);
    for (size_t i = 0; i < list->inventory->troubled.count; i++)
        if (source_is_near(list->inventory->troubled.items[i], selection.period))
            problems_append(&list->problems, &list->inventory->troubled.items[i]->problems);
    result = choose_rows(list, error);
    tell_of_pruned(list);
    return list->problems.out_of_memory ? error_no_memory(error) : result;
}

int js_archive_list(struct js_archive *archive, const char *const *filter, struct js_list **list,
                    struct js_error *error)
{
    struct js_list *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->archive = archive_ref(archive);
    int result = filter_parse(archive, filter, &made->filter, error);
    if (!result)
        result = fill_list(made, error);
    if (result < 0)
        js_list_free(made);
    else
        *list = made;
    return result;
}

int js_list_next(struct js_list *list, struct js_run **run, struct js_error *error)
{
    if (list->next == list->rows.count)
        return 0;
    const struct row *row = &list->rows.items[list->next++];
    int result = run_new(list->archive, list->inventory, row->outline, run, error);
    if (result < 0)
        return result;
    struct bytes *brief = &(*run)->brief;
    if (row->brief.size && bytes_reserve(brief, row->brief.size) == 0)
        memcpy(brief->data, row->brief.data, brief->size = row->brief.size);
    return 1;
}

const struct js_problem *js_list_problem(const struct js_list *list, size_t index)
{
    return problems_get(&list->problems, index);
}

void js_list_free(struct js_list *list)
{
    if (!list)
        return;
    free(list->rows.items);
    arena_free(&list->memory);
    outlines_free(&list->outlines);
    problems_free(&list->problems);
    filter_free(&list->filter);
    inventory_unref(list->inventory);
    js_archive_unref(list->archive);
    free(list);
}
