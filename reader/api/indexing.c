/* The index's one writer. */
#include <stdlib.h>

#include "reader/index/refresh.h"
#include "reader/index/sources.h"
#include "reader/index/summaries.h"

struct js_indexing {
    struct js_indexing_info info;
    bool rebuilds;
    char path[PATH_MAX];
    struct problems problems;
};

static void update(struct index *index, void *context)
{
    struct js_indexing *made = context;
    problems_free(&made->problems);
    made->problems = (struct problems){0};
    if (index->is_unsaveable && index_save(index) == IN_MEMORY)
        index_note(index, -ENOENT);
    index->read_problems = &made->problems;
    index->asks_again = made->rebuilds;

    /* Old files are examined once a day, since one may be changed with no sign in its folder. */
    index_refresh_to_write(
        index, ALL_TIME, llabs(index->now - index->manifest.examined) > NS_PER_DAY ? SIZE_MAX : 0);
    sources_add_sacct_failure(index, &made->problems);
    bool could_save = !index->is_unsaveable;
    index_summarize_running(index, &made->problems);
    index->is_unsaveable = !could_save;
    /* Its time shows readers that there is a writer. */
    index->is_changed |= index->publishes && llabs(index->now - index->published) > GRACE;
    if (index->is_changed && index->publishes)
        index->manifest.indexed = index->now;
    if (index->publishes && index->permissions.mode == 0600 && index->manifest.closed != 0044)
        problems_add(&made->problems, JS_PROBLEM_ODD, index->archive->path, "",
                     "only you can read its index, since some of its samples or accounting are "
                     "closed to others");
    enum layer_place where = index_save(index);
    if (where == IN_MEMORY && index_is_good(index))
        index_note(index, -(index->cause.code ? index->cause.code : EIO));
    if (index_note_memory(index, !made->problems.out_of_memory))
        place_path(&index->places[where], index->places[where].name, made->path);
    size_t n_files = index->n_files;
    for (size_t i = 0; index_is_good(index) && i < index->sources->list.count; i++)
        n_files += index->sources->list.items[i]->kind < FROM_SACCT;
    made->info = (struct js_indexing_info){made->path, n_files, index->n_read, index->n_gone};
}

int js_archive_index(struct js_archive *archive, bool rebuild, struct js_indexing **indexing,
                     struct js_error *error)
{
    struct js_indexing *made = calloc(1, sizeof *made);
    int result = made ? archive_require_whole(archive, "indexing", error) : error_no_memory(error);
    if (!result) {
        made->rebuilds = rebuild;
        result = index_use(archive, true, rebuild, update, made, NULL, error);
    }
    if (result < 0)
        js_indexing_free(made);
    else
        *indexing = made;
    return result;
}

const struct js_indexing_info *js_indexing_get_info(const struct js_indexing *indexing)
{
    return &indexing->info;
}

const struct js_problem *js_indexing_problem(const struct js_indexing *indexing, size_t index)
{
    return problems_get(&indexing->problems, index);
}

void js_indexing_free(struct js_indexing *indexing)
{
    if (indexing)
        problems_free(&indexing->problems);
    free(indexing);
}
