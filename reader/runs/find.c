/* Finding one run. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/runs/run.h"

static void say_not_read(const struct js_problem *problem, char *out, size_t size)
{
    snprintf(out, size, " (not all could be read: %s: %s%s%s)", problem->file, problem->place,
             *problem->place ? ": " : "", problem->cause);
}

static int say_not_found(const struct js_archive *archive, const struct inventory *inventory,
                         const char *job, struct js_error *error)
{
    struct suggestions suggestions = {.wanted = job};
    char nearest[400], damage[600] = "";
    for (size_t i = 0; i < inventory->sections.count; i++) {
        const struct file_section *section = inventory->sections.items[i];
        for (size_t j = 0; j < section->job_sections.count; j++)
            suggestions_offer(&suggestions, section->job_sections.items[j].job);
    }
    for (size_t i = 0; i < inventory->ledger.entries.count; i++)
        suggestions_offer(&suggestions, inventory->ledger.entries.items[i].record.id);
    for (size_t i = 0; i < inventory->troubled.count && !*damage; i++) {
        const struct js_problem *problem = problems_get(&inventory->troubled.items[i]->problems, 0);
        if (problem->loses_data || !inventory->sections.count)
            say_not_read(problem, damage, sizeof damage);
    }
    if (!*damage && inventory->ledger.problems.list.count)
        say_not_read(problems_get(&inventory->ledger.problems, 0), damage, sizeof damage);
    return error_set(error, ENOENT, "no job '%s' in %s%s%s", job,
                     archive->path ? archive->path : "the archive",
                     suggestions.count ? suggestions_format(&suggestions, nearest, sizeof nearest)
                                       : ", which holds no jobs",
                     damage);
}

/* The latest run that goes by the id. A number counts among the runs whose own id it is. */
static const struct outline *latest_run(const struct outlines *outlines, const char *id,
                                        bool prefer_own)
{
    const struct outline *own = NULL, *any = NULL;
    for (size_t i = 0; i < outlines->list.count; i++) {
        const struct outline *outline = &outlines->list.items[i];
        const char *raw_id = outline_fact(outline, "raw_id");
        if (text_equal(outline->info.job, id))
            own = outline;
        else if (!raw_id || !text_equal(raw_id, id))
            continue;
        if (!any || outline_time(outline) >= outline_time(any))
            any = outline;
    }
    return own && prefer_own ? own : any;
}

static int pick_run(struct js_archive *archive, struct inventory *inventory,
                    const struct outlines *outlines, const char *id, const uint64_t *number,
                    struct js_run **run, struct js_error *error)
{
    const struct outline *outline = latest_run(outlines, id, number);
    if (!outline)
        return say_not_found(archive, inventory, id, error);
    if (number && (*number < 1 || *number > outline->info.n_runs))
        return error_set(error, ENOENT, "job %s has no run %llu; its runs are %s@1 to %s@%zu", id,
                         (unsigned long long)*number, id, id, outline->info.n_runs);
    if (number)
        outline = outline - (outline->info.number - 1) + (*number - 1);
    int result = run_new(archive, inventory, outline, run, error);
    if (result < 0)
        return result;
    problems_append(&(*run)->problems, &inventory->ledger.problems);
    if (!(*run)->problems.out_of_memory)
        return 0;
    js_run_unref(*run);
    *run = NULL;
    return error_no_memory(error);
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
    struct outlines outlines = {0};
    int result =
        outlines_select(archive, &(struct selection){id, ALL_TIME}, &inventory, &outlines, error);
    if (!result)
        result = pick_run(archive, inventory, &outlines, id, numbered ? &number : NULL, run, error);
    outlines_free(&outlines);
    inventory_unref(inventory);
    free(id);
    return result;
}
