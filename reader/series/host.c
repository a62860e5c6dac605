#include "reader/series/host.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/pool.h"
#include "reader/series/censor.h"
#include "reader/series/page_file.h"
#include "reader/series/step_samples.h"
#include "reader/series/stream.h"

enum {
    BYTES_PER_VALUE = 18, /* as it was read, and in its table */
    MOST_IN_MEMORY = 64 << 20
};

/* The first chunk shows how large the host is. */
static int plan_memory(const struct host_request *request, const struct stream *stream,
                       struct js_error *error)
{
    struct timeline *timeline = stream->jobs->timeline;
    size_t bytes = chunk_width(stream->chunk) * timeline->span->n_samples * BYTES_PER_VALUE;
    pool_claim(stream->loader, bytes < MOST_IN_MEMORY ? bytes : MOST_IN_MEMORY);
    return request->may_page && bytes > MOST_IN_MEMORY ? page_file_new(&timeline->page_file, error)
                                                       : 0;
}

static int read_stream(const struct host_request *request, struct stream *stream,
                       struct js_error *error)
{
    const struct timeline *timeline = stream->jobs->timeline;
    int result = stream_start(stream, error);
    while (!result && !stream->jobs->is_done && (result = stream_read(stream, error)) == 0) {
        if (stream->chunk && !timeline->page_file)
            result = plan_memory(request, stream, error);
        if (!result && timeline->page_file && stream->chunk && stream->chunk->references == 1)
            result = page_file_take_columns(timeline->page_file, stream->chunk, error);
        if (!result)
            result = stream_distribute(stream, error);
        page_file_release_pages(timeline->page_file);
    }
    if (!result && request->period && !stream->jobs->failure && !timeline->samples.count)
        return error_set(error, ENODATA, "%s has no samples in that time",
                         timeline->span->info.name);
    return result < 0 ? result : stream_job_result(stream->jobs, error);
}

/* The part of the span that lies in the period. NULL if memory ran out. */
static const struct span *cut_span(const struct span *whole, struct period period,
                                   struct arena *memory)
{
    struct span *span = arena_copy(memory, whole, 1, sizeof *whole);
    if (!span)
        return NULL;
    if (period.since > span->info.start) {
        span->first = (struct instant){.wall = span->info.start = period.since};
        span->info.has_begin = false;
    }
    if (period.until < span->info.end) {
        span->last = (struct instant){.wall = span->info.end = period.until};
        span->info.has_end = false;
    }
    double share =
        (double)(span->info.end - span->info.start) / (double)(whole->info.end - whole->info.start);
    if (share >= 0 && share < 1)
        span->n_samples = (size_t)(share * (double)span->n_samples) + 2;
    return span;
}

int host_read_timeline(const struct host_request *request, size_t index, struct loader *loader,
                       struct timeline **timeline, struct js_error *error)
{
    struct js_run *run = request->run;
    struct timeline *made = *timeline = timeline_new(&run->spans[index]);
    if (!made ||
        (request->period && !(made->span = cut_span(made->span, *request->period, &made->memory))))
        return error_no_memory(error);
    struct stream_job job = stream_job_of(made->span);
    job.timeline = made;
    struct wanted wanted = job.span->step ? step_wanted(request->wanted) : request->wanted;
    struct stream stream = {{run->archive, {&run->spill, &request->run, 1}, .wanted = wanted},
                            loader,
                            &job,
                            .n_jobs = 1};
    int result = read_stream(request, &stream, error);
    stream_free(&stream);
    if (!result && (!timeline_set_rows(made, made->samples.count) ||
                    !timeline_count(made, 0, made->n_rows, SIZE_MAX)))
        result = error_no_memory(error);
    return result;
}

static struct js_table **table_named(const struct js_host *host, const char *name)
{
    for (size_t i = 0; i < host->types.list.count; i++)
        if (text_equal(host->types.list.items[i], name))
            return &host->tables[i];
    return NULL;
}

static bool list_types(struct js_host *host)
{
    if (!gather_types(host->run->archive, host->timeline, &host->types))
        return false;
    size_t n_kept = 0;
    for (size_t i = 0; i < host->types.list.count; i++)
        if (!host->wanted.type || text_equal(host->types.list.items[i], host->wanted.type))
            host->types.list.items[n_kept++] = host->types.list.items[i];
    host->types.list.count = n_kept;
    return (host->tables = arena_alloc(&host->memory, n_kept, sizeof(struct js_table *)));
}

static bool has_own_times(const struct js_run *run, enum js_align align)
{
    return align == JS_ALIGN_NONE || run->info.n_hosts == 1;
}

static int plan_alignment(struct js_host *host, enum js_align align, struct js_error *error)
{
    const int64_t *times;
    size_t n_times;
    bool own = has_own_times(host->run, align);
    if (own) {
        times = host->own_times = calloc(host->timeline->n_rows, sizeof *times);
        if (!times)
            return error_no_memory(error);
        n_times = timeline_distinct_times(host->timeline, host->own_times);
    } else {
        int result = js_run_times(host->run, align, &times, &n_times, error);
        if (result < 0)
            return result;
    }
    bool interpolate = !own && align == JS_ALIGN_LINEAR;
    return alignment_plan(host->timeline, times, n_times, interpolate, &host->alignment) < 0
               ? error_no_memory(error)
               : 0;
}

static bool keep_wanted(struct js_host *host, struct wanted wanted)
{
    return !wanted.type ||
           ((host->wanted.type = arena_strdup(&host->memory, wanted.type)) &&
            (!wanted.key || (host->wanted.key = arena_strdup(&host->memory, wanted.key))));
}

/* Both lists are in order of time. */
static bool merge_job_marks(struct timeline *timeline, const struct js_run *run)
{
    const struct js_mark *of_jobs = run->job_marks.items;
    size_t n_own = timeline->marks.count, n_jobs = run->job_marks.count;
    for (; n_jobs && of_jobs->time < timeline->span->info.start; n_jobs--)
        of_jobs++;
    while (n_jobs && of_jobs[n_jobs - 1].time > timeline->span->info.end + 1)
        n_jobs--;
    if (n_jobs && !ARRAY_RESERVE(timeline->marks, n_own + n_jobs))
        return false;
    struct js_mark *marks = timeline->marks.items;
    for (size_t at = timeline->marks.count = n_own + n_jobs; n_jobs;)
        marks[--at] = n_own && marks[n_own - 1].time > of_jobs[n_jobs - 1].time ? marks[--n_own]
                                                                                : of_jobs[--n_jobs];
    return true;
}

static int read_files(struct js_host *host, struct host_request request, size_t index,
                      struct loader *loader, struct js_error *error)
{
    const struct js_run *run = host->run;
    if (!request.wanted.type || !stored_type(run->archive->schema_cache, request.wanted.type))
        request.wanted = WANT_ALL;
    int result = host_read_timeline(&request, index, loader, &host->timeline, error);
    if (result < 0)
        return result;
    struct timeline *timeline = host->timeline;
    run_censor_problems(run, &timeline->problems);
    return list_types(host) && merge_job_marks(timeline, run) &&
                   run_censor_marks(run, timeline->marks.items, timeline->marks.count,
                                    &timeline->memory)
               ? plan_alignment(host, request.align, error)
               : error_no_memory(error);
}

int host_read(const struct host_request *request, size_t index, struct loader *loader,
              struct js_host **host, struct js_error *error)
{
    struct js_run *run = request->run;
    if (run_require_samples(run, error) < 0)
        return -ENODATA;
    if (index >= run->info.n_hosts)
        return error_set(error, EINVAL, "job %s has no host number %zu", run->info.job, index);
    struct js_host *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->run = run_ref(run);
    const struct service_calls *service = run->archive->service;
    int result = !keep_wanted(made, request->wanted) ? error_no_memory(error)
                 : service ? service->read_host(made, index, request, error)
                           : read_files(made, *request, index, loader, error);
    if (result < 0)
        js_host_free(made);
    else
        *host = made;
    return result;
}

int js_host_read(struct js_run *run, size_t index, enum js_align align, const char *type,
                 struct js_host **host, struct js_error *error)
{
    return js_host_read_key(run, index, align, type, NULL, host, error);
}

static int read_one(struct host_request request, size_t index, struct js_host **host,
                    struct js_error *error)
{
    struct loader loader = {0};
    int result = host_read(&request, index, &loader, host, error);
    loader_free(&loader);
    return result;
}

int js_host_read_key(struct js_run *run, size_t index, enum js_align align, const char *type,
                     const char *key, struct js_host **host, struct js_error *error)
{
    return read_one((struct host_request){run, align, {type, key}, .may_page = false}, index, host,
                    error);
}

int js_host_read_paged(struct js_run *run, size_t index, enum js_align align, const char *type,
                       const char *key, struct js_host **host, struct js_error *error)
{
    return read_one((struct host_request){run, align, {type, key}, .may_page = true}, index, host,
                    error);
}

int js_host_read_between(struct js_run *run, size_t index, const char *type, int64_t since,
                         int64_t until, struct js_host **host, struct js_error *error)
{
    if (since > until || until < 0)
        return error_set(error, EINVAL, "the period ends before it starts");
    struct period period = {since, until};
    return read_one((struct host_request){run, JS_ALIGN_NONE, {type, NULL}, true, &period}, index,
                    host, error);
}

void js_host_free(struct js_host *host)
{
    if (!host)
        return;
    for (size_t i = 0; host->tables && i < host->types.list.count; i++)
        table_free(host->tables[i]);
    free(host->types.list.items);
    free(host->own_times);
    free(host->alignment.rows);
    arena_free(&host->memory);
    timeline_free(host->timeline);
    js_run_unref(host->run);
    free(host);
}

const struct js_host_info *js_host_get_info(const struct js_host *host)
{
    return &host->timeline->span->info;
}

const int64_t *js_host_times(const struct js_host *host, size_t *n_times)
{
    *n_times = host->alignment.n_times;
    return host->alignment.times;
}

bool host_shows_type(const struct js_host *host, const char *type)
{
    const struct js_archive *archive = host->run->archive;
    return !archive->view.user || allowed_has(archive->allowed, type, NULL);
}

const char *js_host_type(const struct js_host *host, size_t index)
{
    for (size_t i = 0; i < host->types.list.count; i++)
        if (host_shows_type(host, host->types.list.items[i]) && !index--)
            return host->types.list.items[i];
    return NULL;
}

const struct js_mark *js_host_mark(const struct js_host *host, size_t index)
{
    return index < host->timeline->marks.count ? &host->timeline->marks.items[index] : NULL;
}

const struct js_problem *js_host_problem(const struct js_host *host, size_t index)
{
    return problems_get(&host->timeline->problems, index);
}

const char *js_host_why_missing(const struct js_host *host, const char *type, const char *key)
{
    return host_shows_type(host, type) ? timeline_why_missing(host->timeline, type, key) : NULL;
}

static int say_no_type(const struct js_host *host, const char *type, struct js_error *error)
{
    const char *name = js_host_get_info(host)->name, *why = js_host_why_missing(host, type, NULL);
    if (why)
        return error_set(error, ENOENT, "%s has no values of %s: %s", name, type, why);
    struct suggestions suggestions = {.wanted = type};
    char nearest[700];
    for (size_t i = 0; error && js_host_type(host, i); i++)
        suggestions_offer(&suggestions, js_host_type(host, i));
    return error_set(error, ENOENT, "%s has no type '%s' in job %s%s", name, type,
                     host->run->info.job,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}

int host_table(struct js_host *host, size_t type, const struct js_table **table,
               struct js_error *error)
{
    const struct js_archive *archive = host->run->archive;
    struct table_request request = {archive,
                                    host->timeline,
                                    {host->types.list.items[type], host->wanted.key},
                                    .alignment = &host->alignment};
    int result = host->tables[type] ? 0
                 : host->served     ? archive->service->read_table(host, type, error)
                                    : gather_table(&request, &host->tables[type], error);
    if (!result)
        *table = host->tables[type];
    return result;
}

int js_host_table(struct js_host *host, const char *type, const struct js_table **table,
                  struct js_error *error)
{
    const struct js_archive *archive = host->run->archive;
    struct js_table **entry = table_named(host, type);
    const struct js_table *whole;
    if (!entry || !host_shows_type(host, type))
        return say_no_type(host, type, error);
    int result = host_table(host, (size_t)(entry - host->tables), &whole, error);
    if (!result && archive->view.user)
        result = censor_table(*entry, archive->allowed, error);
    if (!result)
        *table = whole->censored ? whole->censored : whole;
    return result;
}

void host_drop_table(struct js_host *host, const char *type)
{
    struct js_table **entry = table_named(host, type);
    if (entry) {
        table_free(*entry);
        *entry = NULL;
    }
}
