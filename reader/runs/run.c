#include "reader/runs/run.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/owner.h"
#include "reader/runs/task_id.h"

static void destroy(struct js_run *run)
{
    for (size_t i = 0; i < COUNT_OF(run->times); i++)
        free(run->times[i].items);
    pthread_mutex_destroy(&run->times_lock);
    if (run->served)
        run->archive->service->release(run->served);
    spill_free(&run->spill);
    problems_free(&run->problems);

    arena_free(&run->memory);

    js_run_unref(run->whole_job);
    js_archive_unref(run->archive);
    free(run);
}

static const char *cluster_of(const struct js_archive *archive, const struct run_record *run)
{
    return run->cluster ? run->cluster : archive->cluster;
}

bool run_is_shown(const struct js_archive *archive, const struct run_record *run)
{
    /* A step or an array is made from runs that the view has. */
    if ((!archive->view.user && !archive->view.cluster) || run->info.subject == JS_SUBJECT_STEP ||
        run->info.subject == JS_SUBJECT_ARRAY)
        return true;
    struct run_owner owner =
        archive->view.needs_proof
            ? run_owner(run)
            : (struct run_owner){run_fact(run, "user"), run_fact(run, "account")};
    return view_shows(&archive->view, cluster_of(archive, run), owner.user, owner.account);
}

/* Runs that the handle does not see are not counted. */
static bool number_siblings(struct js_run *run, const struct run_records *all, size_t index)
{
    size_t count = 0, own = 0;
    int64_t now = clock_wall();
    if (!(run->siblings = arena_alloc(&run->memory, all->list.count, sizeof *run->siblings)))
        return false;
    for (size_t i = 0; i < all->list.count; i++) {
        const struct run_record *other = &all->list.items[i];
        if (!run_is_shown(run->archive, other))
            continue;
        own = i == index ? count : own;
        struct js_run_info *info = &run->siblings[count++];
        *info = other->info;
        info->number = count;
        info->running = other->running_until > now;
        info->cluster = cluster_of(run->archive, other);
    }
    for (size_t i = 0; i < count; i++)
        run->siblings[i].n_runs = count;
    run->info = run->siblings[own];
    return true;
}

/* The record keeps the keys. */
static bool locate_files(struct js_run *run, struct span *span)
{
    struct span_file *files = arena_alloc(&run->memory, span->n_files + 1, sizeof *files);
    for (size_t i = 0; files && i < span->n_files; i++) {
        struct span_file *file = &files[i];
        *file = span->files[i];
        if (!(file->path = archive_path(run->archive, file->path, &run->memory)) ||
            !(file->name = *file->name ? arena_printf(&run->memory, "%s%s", file->path, file->name)
                                       : file->path))
            return false;
    }
    return (span->files = files);
}

static void count_host(struct js_run *run, const struct span *span)
{
    struct owner owner;
    owner_start(&owner, span->job, span->facts);
    run->n_bound_hosts += owner.has_cpus;
    run->n_bound_cpus += owner.has_cpus ? cpulist_count(&owner.cpus) : 0;
    run->has_end |= span->info.has_end;
}

static bool has_file(const struct js_run *run, const char *file)
{
    for (size_t i = 0; i < run->info.n_hosts; i++)
        for (size_t j = 0; j < run->spans[i].n_files; j++)
            if (text_starts(file, run->spans[i].files[j].path))
                return true;
    return false;
}

void run_censor_problems(const struct js_run *run, struct problems *problems)
{
    size_t n_kept = 0;
    if (!run->archive->view.user)
        return;
    for (size_t i = 0; i < problems->list.count; i++) {
        struct js_problem one = problems->list.items[i];
        /* The matcher's own warnings are about this run, and name no file. */
        bool is_warning = one.kind == JS_PROBLEM_ODD && !*one.place && !strchr(one.file, '/');
        bool is_own = has_file(run, one.file);
        if (!is_warning && !(is_own && one.kind == JS_PROBLEM_GAP)) {
            if (!one.loses_data)
                continue;
            one.file = is_own || !run->archive->path ? one.file : run->archive->path;
            one.place = is_own ? one.place : "";
            one.cause = "a file that may hold part of this job cannot be read whole";
        }
        problems->list.items[n_kept++] = one;
    }
    problems->list.count = n_kept;
}

bool run_censor_marks(const struct js_run *run, struct js_mark *marks, size_t count,
                      struct arena *memory)
{
    for (size_t i = 0; run->archive->view.user && i < count; i++) {
        const char *text = marks[i].text;
        if (text_equal(marks[i].kind, REC_MARK_NOTE) && text_starts(text, "source ") &&
            !(marks[i].text = arena_strndup(memory, text, strcspn(text, ":"))))
            return false;
    }
    return true;
}

struct js_run *run_new_empty(struct js_archive *archive)
{
    struct js_run *made = malloc(sizeof *made);
    if (made)
        *made = (struct js_run){.references = 1,
                                .archive = archive_ref(archive),
                                .times_lock = PTHREAD_MUTEX_INITIALIZER,
                                .spill = SPILL_INITIALIZER};
    return made;
}

int run_new(struct js_archive *archive, const struct run_records *all, size_t index,
            struct arena *memory, struct js_run **run, struct js_error *error)
{
    const struct run_record *record = &all->list.items[index];
    bool is_shown = run_is_shown(archive, record);
    struct js_run *made = is_shown ? run_new_empty(archive) : NULL;
    if (!made) {
        arena_free(memory);
        return is_shown ? error_no_memory(error) : -ENOENT;
    }
    made->record = *record;
    made->memory = *memory;
    *memory = (struct arena){0};
    made->spans = arena_alloc(&made->memory, record->info.n_hosts + 1, sizeof *made->spans);
    bool good = made->spans && number_siblings(made, all, index);
    for (size_t i = 0; good && i < record->info.n_hosts; i++) {
        made->spans[i] = record->spans[i];
        good = locate_files(made, &made->spans[i]);
        count_host(made, &made->spans[i]);
    }
    if (good) {
        problems_add_all(&made->problems, record->problems, record->n_problems);
        run_censor_problems(made, &made->problems);
    }
    long long array = record->info.subject == JS_SUBJECT_ARRAY ? array_id_parse(record->info.job)
                      : record->info.subject == JS_SUBJECT_JOB
                          ? task_id_parse(record->info.job).array
                          : 0;
    good = good && (!array || (made->array = arena_printf(&made->memory, "%lld", array)));
    if (!good || made->problems.out_of_memory) {
        destroy(made);
        return error_no_memory(error);
    }
    *run = made;
    return 0;
}

struct js_run *run_ref(struct js_run *run)
{
    run->references++;
    return run;
}

int run_require_samples(const struct js_run *run, struct js_error *error)
{
    if (run->info.subject == JS_SUBJECT_ARRAY)
        return error_set(error, ENODATA,
                         "%s has no samples of its own; ask about one of its tasks, such as %s "
                         "(jobstats list --array %s names them all)",
                         run->info.job, run->example_task, run->array);
    return run->info.pruned
               ? error_set(error, ENODATA, "job %s's samples were pruned; only its summary is left",
                           run->info.job)
               : 0;
}

void js_run_unref(struct js_run *run)
{
    if (run && !--run->references)
        destroy(run);
}

const struct js_run_info *js_run_get_info(const struct js_run *run)
{
    return &run->info;
}

const struct js_run_info *js_run_sibling(const struct js_run *run, size_t index)
{
    return index < run->info.n_runs ? &run->siblings[index] : NULL;
}

const struct js_host_info *js_run_host(const struct js_run *run, size_t index)
{
    return index < run->info.n_hosts ? &run->spans[index].info : NULL;
}

const struct js_problem *js_run_problem(const struct js_run *run, size_t index)
{
    return problems_get(&run->problems, index);
}

const char *js_run_fact(const struct js_run *run, const char *name)
{
    if (run->archive->service)
        return rec_fact(run->served_facts, name);
    if (text_equal(name, "array"))
        return run->array;
    if (text_equal(name, "step"))
        return run->step;
    return text_equal(name, "cluster") ? run->info.cluster : run_fact(&run->record, name);
}

int js_run_find_host(const struct js_run *run, const char *name, struct js_error *error)
{
    char nearest[700];
    const struct span *span = run_span(run->spans, run->info.n_hosts, name);
    if (span)
        return (int)(span - run->spans);
    struct suggestions suggestions = {.wanted = name};
    for (size_t i = 0; i < run->info.n_hosts; i++)
        suggestions_offer(&suggestions, run->spans[i].info.name);
    return error_set(error, ENOENT, "job %s has no host '%s'%s", run->info.job, name,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}
