/* Listing runs. The list holds their ids, and opens each from the index as it is asked for. */
#include <stdlib.h>

#include "reader/api/service.h"
#include "reader/index/arrays.h"
#include "reader/index/refresh.h"
#include "reader/index/summaries.h"

struct js_list {
    struct js_archive *archive;
    struct filter filter;
    struct index *index;
    struct picks picks;
    size_t next;
    struct problems problems;
    struct wire_reader served; /* in place of the index, for a handle on the service */
};

static void fill_list(struct index *index, void *context)
{
    struct js_list *list = context;
    const struct view *view = &list->archive->view;
    problems_free(&list->problems);
    list->problems = (struct problems){0};
    index_refresh_for(index, &list->filter, view, &list->problems);
    picks_choose(index, &list->filter, view, &list->picks, &list->problems);
    size_t n_pruned = 0;
    for (size_t i = 0; i < list->picks.list.count; i++)
        n_pruned += list->picks.list.items[i].is_pruned;
    problems_tell_of_pruned(&list->problems, n_pruned);
    if (list->filter.joins_arrays)
        picks_join_arrays(index, list->archive, &list->picks);
    index_note_memory(index, !list->problems.out_of_memory);
}

static int choose_runs(struct js_list *list, const char *const *filter, struct js_error *error)
{
    struct js_archive *archive = list->archive;
    int result = filter_parse(archive, filter, &list->filter, error);
    size_t most = archive->most_runs;
    if (most && list->filter.limit > most)
        list->filter.limit = most + 1;
    summary_queue_flush(archive);
    if (!result)
        result = index_use(archive, false, false, fill_list, list, &list->index, error);
    if (!result && most && list->picks.list.count > most)
        result = error_set(error, E2BIG,
                           "over %zu jobs pass, which is the service's limit; ask for a shorter "
                           "period, or for fewer",
                           most);
    return result;
}

int js_archive_list(struct js_archive *archive, const char *const *filter, struct js_list **list,
                    struct js_error *error)
{
    struct js_list *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->archive = archive_ref(archive);
    int result = archive->service
                     ? service_list(archive, filter, &made->problems, &made->served, error)
                     : choose_runs(made, filter, error);
    if (result < 0)
        js_list_free(made);
    else
        *list = made;
    return result;
}

/* Its next run is looked up here, so that index_use learns of the damage too. */
static void reopen(struct index *index, void *context)
{
    struct js_list *list = context;
    struct problems problems = {0};
    struct js_run *run = NULL;
    const struct pick *pick = &list->picks.list.items[list->next];
    index_refresh_for(index, &list->filter, &list->archive->view, &problems);
    job_open_run(index, list->archive, pick->job, pick->number, &run);
    js_run_unref(run);
    problems_free(&problems);
}

/* A list may outlast the index's files, and a run that has gone since is left out. */
int js_list_next(struct js_list *list, struct js_run **run, struct js_error *error)
{
    if (list->served.reply)
        return service_list_next(list->archive, &list->served, run, error);
    if (deadline_check(list->archive->deadline, error))
        return -ETIME;
    for (; list->next < list->picks.list.count; list->next++) {
        const struct pick *pick = &list->picks.list.items[list->next];
        if (pick->array) {
            *run = run_ref(pick->array);
            list->next++;
            return 1;
        }
        int result = job_open_run(list->index, list->archive, pick->job, pick->number, run);
        if (result == -EUCLEAN) {
            struct index *old = list->index;
            if ((result =
                     index_use(list->archive, false, false, reopen, list, &list->index, error)) < 0)
                return result;
            index_close(old);
            result = job_open_run(list->index, list->archive, pick->job, pick->number, run);
        }
        if (!index_is_good(list->index))
            return error_set(error, list->index->failure.code, "%s", list->index->failure.message);
        if (!result) {
            list->next++;
            return 1;
        }
    }
    return 0;
}

const struct js_problem *js_list_problem(const struct js_list *list, size_t index)
{
    return problems_get(&list->problems, index);
}

void js_list_free(struct js_list *list)
{
    if (!list)
        return;
    reply_unref(list->served.reply);
    picks_free(&list->picks);
    index_close(list->index);
    problems_free(&list->problems);
    filter_free(&list->filter);
    js_archive_unref(list->archive);
    free(list);
}
