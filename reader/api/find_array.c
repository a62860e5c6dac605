/* Finding array:ID. */
#include <stdio.h>

#include "base/text.h"
#include "reader/api/find.h"
#include "reader/index/arrays.h"
#include "reader/index/refresh.h"
#include "reader/index/sources.h"

struct array_search {
    struct js_archive *archive;
    int64_t id;
    bool is_numbered;
    uint64_t number;
    size_t n_arrays;
    struct js_run *run;
};

static void find(struct index *index, void *context)
{
    struct array_search *search = context;
    struct js_archive *archive = search->archive;
    struct array_tasks tasks = {0};
    struct problems of_all_time = {0};
    js_run_unref(search->run);
    search->run = NULL;
    index_refresh_for(index, &(struct filter){.period = ALL_TIME, .array = search->id},
                      &archive->view, &of_all_time);
    if (!archive->view.user)
        sources_add_problems(index, &tasks.problems);
    array_tasks_read(index, archive, search->id, &tasks);
    search->n_arrays = tasks.n_arrays;
    uint64_t number = search->is_numbered ? search->number : tasks.n_arrays;
    if (number && number <= tasks.n_arrays)
        search->run = array_open(index, archive, &tasks, number - 1);
    problems_free(&of_all_time);
    array_tasks_free(&tasks);
}

int find_array(struct js_archive *archive, const char *name, struct js_run **run,
               struct js_error *error)
{
    const char *at = strrchr(name, '@');
    struct array_search search = {.archive = archive};
    search.is_numbered = at && text_to_u64(at + 1, &search.number);
    char id[REC_MAX_NAME + 1];
    snprintf(id, sizeof id, "%.*s", (int)(search.is_numbered ? (size_t)(at - name) : strlen(name)),
             name);
    long long of_task = task_id_parse(id).array;
    if (of_task)
        return error_set(error, ENOENT, "%s is one task; its array is array:%lld", id, of_task);
    if (!(search.id = array_id_parse(id)))
        return error_set(error, ENOENT, "no array '%s': an array's id is a number", name);
    int result = index_use(archive, false, false, find, &search, NULL, error);
    if (result < 0)
        js_run_unref(search.run);
    else if (search.run)
        *run = search.run;
    else if (search.n_arrays)
        result =
            error_set(error, ENOENT, "there is no array:%s; the last with that id is array:%s@%zu",
                      name, id, search.n_arrays);
    else
        result = error_set(error, ENOENT,
                           "no array '%s' in %s; with Slurm, only accounting tells which jobs are "
                           "an array's tasks",
                           id, archive_name(archive));
    return result;
}
