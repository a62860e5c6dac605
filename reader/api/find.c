/* Finding one run, and bringing only as much up to date as bears on it. */
#include "reader/api/find.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/accounting/steps.h"
#include "reader/index/hosts.h"
#include "reader/index/refresh.h"
#include "reader/index/sources.h"
#include "reader/runs/task_id.h"
#include "record/packed/file.h"

enum {
    THOROUGH_BELOW = 1000, /* files, for a job that is not found */
    FEW_RUNS = 1000,       /* all of which are compared with a mistyped id */
    NEIGHBOURS = 20
};

struct run_search {
    struct js_archive *archive;
    const char *id;
    enum find_effort effort;
    bool is_numbered, wants_all_jobs;
    uint64_t number;
    struct js_run *run;

    struct names ids;
    struct run_records found; /* the runs that go by the id, in the view */
    struct arena memory;
};

static void take_runs(struct index *index, struct run_search *search, const struct job *job)
{
    for (size_t i = 0; i < job->runs.list.count; i++) {
        const struct run_record *run = &job->runs.list.items[i];
        const char *raw_id = run_fact(run, "raw_id");
        if ((text_equal(run->info.job, search->id) || (raw_id && text_equal(raw_id, search->id))) &&
            run_is_shown(search->archive, run))
            index_note_memory(index, ARRAY_PUSH(search->found.list, *run));
    }
}

static void look_up(struct index *index, struct run_search *search)
{
    index_commit(index);
    search->found.list.count = 0;
    struct job job = job_fetch(index, search->id, &search->memory);
    take_runs(index, search, &job);
    for (size_t i = 0; i < job.links.count; i++) {
        struct job other = job_fetch(index, job.links.items[i], &search->memory);
        take_runs(index, search, &other);
        index_note_memory(index, names_add(&search->ids, job.links.items[i]) >= 0);
    }
}

/* A number counts among the runs whose own id it is. */
static const struct run_record *latest_run(const struct run_search *search)
{
    const struct run_record *own = NULL, *any = NULL;
    for (size_t i = 0; i < search->found.list.count; i++) {
        const struct run_record *run = &search->found.list.items[i];
        own = text_equal(run->info.job, search->id) ? run : own;
        any = !any || run_time(run) >= run_time(any) ? run : any;
    }
    return own && search->is_numbered ? own : any;
}

/* ---- What must be brought up to date ---- */

/* Accounting says that it will not run again. */
static bool is_over(const struct run_record *run)
{
    return run && run->accounting.end &&
           !record_is_in(&run->accounting, "REQUEUED PREEMPTED NODE_FAIL RESIZING");
}

static bool has_all_ends(const struct run_record *run)
{
    bool has = run->info.n_hosts &&
               (!run->accounting.hosts ||
                hostlist_count(run->accounting.hosts, NULL) <= (ssize_t)run->info.n_hosts);
    for (size_t i = 0; has && i < run->info.n_hosts; i++)
        has = run->spans[i].info.has_end;
    return has;
}

static void add_folders(struct index *index, const struct run_record *run, struct names *folders)
{
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        for (size_t j = 0; j < run->spans[i].n_files; j++) {
            const char *key = run->spans[i].files[j].path, *name = basename(key);
            char folder[PATH_MAX];
            snprintf(folder, sizeof folder, "%.*s", (int)(name - key) - (name > key), key);
            index_note_memory(index, names_add(folders, folder) >= 0);
        }
    }
}

static void refresh_for_runs(struct index *index, struct run_search *search,
                             const struct run_record *latest)
{
    struct names own = {0};
    struct refresh_scope scope = {.own = &own, .jobs = &search->ids, .period = NO_TIME};
    bool is_complete = true;
    for (size_t i = 0; i < search->found.list.count; i++) {
        const struct run_record *run = &search->found.list.items[i];
        bool has_ends = has_all_ends(run);
        struct period period = period_pad(
            (struct period){run_time(run),
                            run->info.end > run_time(run) ? run->info.end : run_time(run)},
            GRACE);
        int64_t past = !has_ends                                 ? period.until
                       : run->info.end < run->info.start + GRACE ? run->info.end
                                                                 : run->info.start + GRACE;
        period_widen(&scope.period, period);
        scope.shipped_past = past > scope.shipped_past ? past : scope.shipped_past;
        is_complete &= has_ends && run->accounting.hosts && !run->info.pruned;
        add_folders(index, run, &own);
        if (run->wants_host_list)
            job_edit(index, run->info.job);
    }
    bool may_run_again = latest->accounting.id ? !is_over(latest) : !has_all_ends(latest);
    scope.reads_later = !is_over(latest) && !index_is_fresh(index);
    scope.only_own = (is_complete && is_over(latest)) ||
                     (archive_is_remote(index->archive) && index_is_fresh(index) &&
                      latest->info.n_hosts && !may_run_again);
    if (may_run_again && !index_is_fresh(index))
        scope.own = NULL;
    if (search->is_numbered && search->number > search->found.list.count)
        scope = (struct refresh_scope){.jobs = &search->ids};
    samples_refresh(index, &scope);
    names_free(&own);
}

/* On a server each look costs a request. Packed files change only by pruning, which publishes. */
static bool is_settled_by_writer(struct index *index, struct run_search *search)
{
    if (!archive_is_remote(index->archive) || !index_is_fresh(index) ||
        !sources_are_the_archives(index))
        return false;
    look_up(index, search);
    bool is_settled = is_over(latest_run(search)) &&
                      (!search->is_numbered || search->number <= search->found.list.count);
    for (const struct run_record *run = search->found.list.items;
         is_settled && run < search->found.list.items + search->found.list.count; run++) {
        is_settled = has_all_ends(run) && run->accounting.hosts && !run->info.pruned;
        for (size_t i = 0; i < run->info.n_hosts; i++)
            for (size_t j = 0; j < run->spans[i].n_files; j++)
                is_settled &= text_ends(run->spans[i].files[j].path, REC_PACKED_SUFFIX);
    }
    return is_settled;
}

static void refresh(struct index *index, struct run_search *search)
{
    const char *cluster = search->archive->view.cluster;
    sources_refresh(index, false);
    if (index->archive->accounting.ask_sacct || !index->only_jobs)
        look_up(index, search);
    bool asks =
        index->archive->accounting.ask_sacct &&
        (!is_over(latest_run(search)) || steps_were_not_asked(&latest_run(search)->accounting));
    if (asks) {
        sacct_ask_job(index, search->id, cluster);
        look_up(index, search);
    }
    const struct run_record *latest = latest_run(search);
    if (latest && index->manifest.examined)
        refresh_for_runs(index, search, latest);
    else
        samples_refresh(
            index, &(struct refresh_scope){.jobs = &search->ids, .thorough_below = THOROUGH_BELOW});
    look_up(index, search);
    if (!asks && !is_over(latest_run(search)))
        sacct_ask_job(index, search->id, cluster);
    index_settle(index);
    if (index->archive->accounting.ask_sacct || index->archive->accounting.piped)
        look_up(index, search);
}

/* ---- A job that is not there ---- */

static void offer_ids(struct index *index, struct run_search *search, struct layer *layer,
                      const char *sql, size_t most, struct suggestions *suggestions)
{
    sqlite3_stmt *row = NULL;
    const struct view *view = &search->archive->view;
    size_t first = search->ids.list.count;
    if (index_prepare(index, layer, sql, &row) &&
        index_note_sql(index, sqlite3_bind_text(row, 1, search->id, -1, NULL)))
        for (sqlite3_bind_int64(row, 2, (int64_t)most); index_step(index, row);)
            index_note_memory(index,
                              index_text(index, row, 0) &&
                                  names_add(&search->ids, index_text(index, row, 0) + 1) >= 0);
    sqlite3_finalize(row);
    for (size_t i = first; i < search->ids.list.count; i++) {
        struct job job = view->user || view->cluster
                             ? job_fetch(index, search->ids.list.items[i], &search->memory)
                             : (struct job){0};
        bool is_shown = !view->user && !view->cluster;
        for (size_t j = 0; j < job.runs.list.count; j++)
            is_shown |= run_is_shown(search->archive, &job.runs.list.items[j]);
        if (is_shown)
            suggestions_offer(suggestions, search->ids.list.items[i]);
    }
}

static uint64_t distance(const struct layer *layer, int64_t number)
{
    const struct item_range *range = &layer->ranges[ITEM_JOB];
    return !range->n_live            ? UINT64_MAX
           : number < range->lowest  ? (uint64_t)(range->lowest - number)
           : number > range->highest ? (uint64_t)(number - range->highest)
                                     : 0;
}

static void suggest(struct index *index, struct run_search *search, struct suggestions *suggestions)
{
    size_t n_runs = 0, n_asked = 0;
    uint64_t least = UINT64_MAX - 1;
    for (size_t i = 0; i < index->manifest.layers.count; i++) {
        uint64_t own = distance(index->manifest.layers.items[i], id_number(search->id));
        least = own < least ? own : least;
        n_runs += index->manifest.layers.items[i]->n_runs;
    }
    for (size_t i = index->manifest.layers.count; i-- > 0;) {
        struct layer *layer = index->manifest.layers.items[i];
        if (n_runs > FEW_RUNS && (distance(layer, id_number(search->id)) > least || n_asked++ > 3))
            continue;
        size_t most = n_runs > FEW_RUNS ? NEIGHBOURS : FEW_RUNS;
        offer_ids(
            index, search, layer,
            "SELECT key FROM items WHERE key < 'a' || ? AND live(id) ORDER BY key DESC LIMIT ?",
            most, suggestions);
        offer_ids(index, search, layer,
                  "SELECT key FROM items WHERE key > 'a' || ? AND key < 'b' AND live(id) ORDER BY "
                  "key LIMIT ?",
                  most, suggestions);
    }
}

static void say_not_found(struct index *index, struct run_search *search)
{
    const struct js_archive *archive = search->archive;
    struct suggestions suggestions = {.wanted = search->id};
    struct problems problems = {0};
    char nearest[400], damage[600] = "";
    suggest(index, search, &suggestions);
    const struct problem_files *problem_files =
        archive->view.user ? NULL : hosts_problem_files(index);
    for (size_t i = 0; problem_files && i < problem_files->list.count && !problems.list.count; i++)
        if (problem_files->list.items[i].problems->loses_data || !suggestions.count)
            problems_add_all(&problems, problem_files->list.items[i].problems, 1);
    if (problem_files)
        sources_add_problems(index, &problems);
    const struct js_problem *problem = problems_get(&problems, 0);
    if (problem)
        snprintf(damage, sizeof damage, " (not all could be read: %s: %s%s%s)", problem->file,
                 problem->place, *problem->place ? ": " : "", problem->cause);
    for (size_t i = 0; i < suggestions.count && !*damage; i++)
        if (array_id_parse(search->id) &&
            task_id_parse(suggestions.best[i].name).array == array_id_parse(search->id))
            snprintf(damage, sizeof damage, "; for all its tasks, ask for array:%s", search->id);
    index_note(
        index,
        error_set(&index->cause, ENOENT, "no job '%s' in %s%s%s", search->id, archive_name(archive),
                  suggestions.count ? suggestions_format(&suggestions, nearest, sizeof nearest)
                  : archive->view.user || archive->view.cluster ? ""
                                                                : ", which holds no jobs",
                  damage));
    problems_free(&problems);
}

/* ---- Opening it ---- */

static void open_run(struct index *index, struct run_search *search,
                     const struct run_record *latest)
{
    const char *id = latest->info.job;
    struct job job = job_fetch(index, id, &search->memory);
    size_t n_shown = 0, number = search->is_numbered ? 0 : latest->info.number;
    for (size_t i = 0; i < job.runs.list.count; i++)
        if (run_is_shown(search->archive, &job.runs.list.items[i]) && ++n_shown == search->number &&
            search->is_numbered)
            number = i + 1;
    if (!number) {
        index_note(index,
                   error_set(&index->cause, ENOENT,
                             "job %s has no run %llu; its runs are %s@1 to %s@%zu", search->id,
                             (unsigned long long)search->number, search->id, search->id, n_shown));
    } else if (job_open_run(index, search->archive, id, number, &search->run) == 0 &&
               !search->archive->view.user) {
        sources_add_problems(index, &search->run->problems);
        index_note_memory(index, !search->run->problems.out_of_memory);
    }
}

static void find(struct index *index, void *context)
{
    struct run_search *search = context;
    js_run_unref(search->run);
    search->run = NULL;
    names_free(&search->ids);
    search->ids = (struct names){0};
    search->found.list.count = 0;
    index_note_memory(index, names_add(&search->ids, search->id) >= 0);
    if (search->effort == FIND_IF_INDEXED && index->manifest.examined &&
        !index->archive->accounting.piped) {
        look_up(index, search);
        if (!search->found.list.count)
            return;
    }
    if (index->is_unsaveable && !index->manifest.layers.count && !search->wants_all_jobs)
        index->only_jobs = &search->ids;
    if (!is_settled_by_writer(index, search))
        refresh(index, search);
    const struct run_record *latest = latest_run(search);
    if (latest)
        open_run(index, search, latest);
    else if (search->effort == FIND_OR_EXPLAIN && !(search->wants_all_jobs = index->only_jobs))
        say_not_found(index, search);
}

int find_job(struct js_archive *archive, const char *job, enum find_effort effort,
             struct js_run **run, struct js_error *error)
{
    const char *at = strrchr(job, '@');
    struct run_search search = {.archive = archive, .effort = effort};
    search.is_numbered = at && text_to_u64(at + 1, &search.number);
    search.id =
        arena_strndup(&search.memory, job, search.is_numbered ? (size_t)(at - job) : strlen(job));
    int result = search.id ? 0 : error_no_memory(error);
    while (!result && !search.run) {
        result = index_use(archive, false, false, find, &search, NULL, error);
        if (!result && !search.run && effort != FIND_OR_EXPLAIN)
            result = -ENOENT;
    }
    if (result < 0)
        js_run_unref(search.run);
    else
        *run = search.run;
    names_free(&search.ids);
    free(search.found.list.items);
    arena_free(&search.memory);
    return result;
}
