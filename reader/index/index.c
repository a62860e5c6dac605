#include "reader/index/index.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/visit.h"

enum {
    MOST_ATTEMPTS = 3, /* one may find it damaged, and one out of date */
    INDEXER_PATIENCE = 120000
};

struct js_indexing {
    struct js_indexing_info info;
    struct index_place place;
    struct problems problems;
};

void visit_free(struct visit *visit)
{
    inventory_unref(visit->inventory);
    ledger_files_free(&visit->files);
    names_free(&visit->accounting_keys);
    free(visit->accounting.items);
    names_free(&visit->superseded);
    problems_free(&visit->problems);
}

static int answer(struct visit *visit, const struct selection *selection, struct outlines *outlines,
                  struct js_error *error)
{
    struct inventory *inventory = visit->inventory;
    inventory->has_all_jobs = selection_is_all(selection);
    visit->lists_all |= inventory->has_all_jobs;
    int result = visit_refresh_accounting(visit, error);
    if (!result)
        result = inventory_read_streams(inventory, selection, error);
    /* The scan must know all the job's ids to keep its samples. */
    if (!result && selection->job && visit->accounting.count && visit_add_other_ids(visit) < 0)
        result = error_no_memory(error);
    if (!result && !visit->database->failure)
        result = visit_refresh_samples(visit, error);
    if (!result && (result = visit_select(visit, selection, outlines)) < 0)
        result = error_no_memory(error);
    if (visit->failure.code == EREMOTEIO)
        result = error_set(error, EREMOTEIO, "%s", visit->failure.message);
    return result;
}

int index_select(const struct js_archive *archive, const struct selection *selection,
                 struct inventory **inventory, struct outlines *outlines, struct js_error *error)
{
    bool lists_all = false, again = true;
    int result = 0;
    for (int attempt = 0; again && attempt < MOST_ATTEMPTS; attempt++) {
        struct visit visit = {.lists_all = lists_all};
        struct js_error why_not;
        if ((result = database_open(archive, false, &visit.database, &why_not)) <= 0)
            return result ? error_set(error, -result, "%s", why_not.message) : 0;
        visit.inventory = inventory_new(archive);
        result =
            visit.inventory ? answer(&visit, selection, outlines, error) : error_no_memory(error);
        int failure = visit.database->failure;
        lists_all |= result == VISIT_DOUBTFUL;
        again = result >= 0 && (database_is_damaged(visit.database)
                                    ? database_reset(visit.database)
                                    : failure == SQLITE_ABORT || (!failure && result));
        if (result >= 0)
            result = !result && !failure;
        if (result > 0)
            *inventory = inventory_ref(visit.inventory);
        else
            outlines_free(outlines);
        database_close(visit.database);
        visit_free(&visit);
    }
    return result;
}

bool index_has_files(const struct js_archive *archive)
{
    struct database *database = NULL;
    bool has_files =
        database_open(archive, false, &database, NULL) > 0 &&
        database_number(database, database_query(database, "SELECT n_files FROM about", ""));
    database_close(database);
    return has_files;
}

static int update(const struct js_archive *archive, struct database *database,
                  struct js_indexing *indexing, struct js_error *error)
{
    struct visit visit = {database, inventory_new(archive), .only_storing = true};
    int result = visit.inventory ? visit_refresh_accounting(&visit, error) : error_no_memory(error);
    if (!result && !database->failure && database->writable)
        result = visit_refresh_samples(&visit, error);
    if (!result && visit.problems.out_of_memory)
        result = error_no_memory(error);
    indexing->info = visit.counts;
    problems_free(&indexing->problems);
    indexing->problems = visit.problems;
    visit.problems = (struct problems){0};
    visit_free(&visit);
    return result;
}

int js_archive_index(struct js_archive *archive, bool rebuild, struct js_indexing **indexing,
                     struct js_error *error)
{
    struct database *database = NULL;
    struct js_error why_not;
    int result = database_open(archive, true, &database, &why_not);
    if (result <= 0)
        return error_set(error, result ? -result : EIO, "%s", why_not.message);
    struct js_indexing *made = calloc(1, sizeof *made);
    database->patience = INDEXER_PATIENCE;
    if (rebuild)
        database_reset(database);
    result = made ? update(archive, database, made, error) : error_no_memory(error);
    if (!result && database_is_damaged(database) && database_reset(database))
        result = update(archive, database, made, error);
    if (!result && (database->failure || !database->writable))
        result = error_set(
            error, EIO, "%s: %s", database->place.path,
            sqlite3_errstr(database->failure ? database->failure : database->write_failure));
    if (!result) {
        made->place = database->place;
        made->info.path = made->place.path;
        *indexing = made;
    } else {
        js_indexing_free(made);
    }
    database_close(database);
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
