#include "reader/series/host.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/series/derive.h"
#include "reader/series/gather.h"
#include "reader/series/schema_cache.h"

static struct host_type *type_named(const struct js_host *host, const char *name)
{
    for (size_t i = 0; i < host->types.count; i++)
        if (text_equal(host->types.items[i].name, name))
            return &host->types.items[i];
    return NULL;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct host_type *)left)->name, ((const struct host_type *)right)->name);
}

static bool add_type(struct js_host *host, const char *name)
{
    if ((host->wanted.type && !text_equal(name, host->wanted.type)) || type_named(host, name))
        return true;
    return ARRAY_PUSH(host->types, (struct host_type){.name = name});
}

static bool add_shown_types(struct js_host *host, const struct shape *shape)
{
    const struct known_schema *known =
        schema_cache_schema(host->run->archive->schema_cache, shape, &host->memory);
    for (size_t i = 0; known && i < known->n_shown; i++)
        if (!add_type(host, known->shown[i]))
            return false;
    return known;
}

static bool list_types(struct js_host *host)
{
    const struct kept_sample *before = NULL;
    for (size_t row = 0; row < host->timeline.samples.count; row++) {
        const struct kept_sample *sample = host->timeline.samples.items[row];
        for (size_t i = 0; i < sample->n_blocks && (!before || before->blocks != sample->blocks);
             i++) {
            const struct shape *shape = sample->blocks[i].shape;
            if (before && i < before->n_blocks && before->blocks[i].shape->type == shape->type)
                continue;
            if (!add_shown_types(host, shape))
                return false;
        }
        before = sample;
    }
    ARRAY_SORT(host->types, by_name);
    return true;
}

static bool list_marks(struct js_host *host)
{
    const struct timeline *timeline = &host->timeline;
    for (size_t row = 0; row < timeline->samples.count; row++) {
        const struct kept_sample *sample = timeline->samples.items[row];
        for (size_t i = 0; i < sample->n_marks; i++) {
            const struct rec_mark *mark = &sample->marks[i];
            if ((text_equal(mark->kind, REC_MARK_TEXT) || text_equal(mark->kind, REC_MARK_NOTE)) &&
                (!*mark->subject || text_equal(mark->subject, timeline->span->job)) &&
                !ARRAY_PUSH(host->marks,
                            (struct js_mark){timeline->times[row], timeline->span->info.name,
                                             mark->kind, mark->text}))
                return false;
        }
    }
    for (size_t i = 0; i < timeline->fragments.count; i++)
        problems_append(&host->problems, &timeline->fragments.items[i]->problems);
    return !host->problems.out_of_memory;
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
        times = host->own_times = calloc(host->timeline.samples.count, sizeof *times);
        if (!times)
            return error_no_memory(error);
        n_times = timeline_distinct_times(&host->timeline, host->own_times);
    } else {
        int result = js_run_times(host->run, align, &times, &n_times, error);
        if (result < 0)
            return result;
    }
    bool interpolate = !own && align == JS_ALIGN_LINEAR;
    return alignment_plan(&host->timeline, times, n_times, interpolate, &host->alignment) < 0
               ? error_no_memory(error)
               : 0;
}

static bool keep_wanted(struct js_host *host, struct wanted wanted)
{
    return !wanted.type ||
           ((host->wanted.type = arena_strdup(&host->memory, wanted.type)) &&
            (!wanted.key || (host->wanted.key = arena_strdup(&host->memory, wanted.key))));
}

int host_read(struct js_run *run, size_t index, enum js_align align, struct wanted wanted,
              struct loader *loader, struct js_host **host, struct js_error *error)
{
    if (run_require_samples(run, error) < 0)
        return -ENODATA;
    if (index >= run->info.n_hosts)
        return error_set(error, EINVAL, "job %s has no host number %zu", run->info.job, index);
    struct js_host *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->run = run_ref(run);
    struct wanted stored =
        wanted.type && stored_type(run->archive->schema_cache, wanted.type) ? wanted : WANT_ALL;
    int result = timeline_read(run, index, stored, loader, &made->timeline, error);
    if (!result && (!keep_wanted(made, wanted) || !list_types(made) || !list_marks(made)))
        result = error_no_memory(error);
    if (!result)
        result = plan_alignment(made, align, error);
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

int js_host_read_key(struct js_run *run, size_t index, enum js_align align, const char *type,
                     const char *key, struct js_host **host, struct js_error *error)
{
    struct loader loader = {0};
    int result = host_read(run, index, align, (struct wanted){type, key}, &loader, host, error);
    loader_free(&loader);
    return result;
}

void js_host_free(struct js_host *host)
{
    if (!host)
        return;
    for (size_t i = 0; i < host->types.count; i++)
        table_free(host->types.items[i].table);
    free(host->types.items);
    free(host->marks.items);
    free(host->own_times);
    free(host->alignment.rows);
    problems_free(&host->problems);
    arena_free(&host->memory);
    timeline_free(&host->timeline);
    js_run_unref(host->run);
    free(host);
}

const struct js_host_info *js_host_get_info(const struct js_host *host)
{
    return &host->timeline.span->info;
}

const int64_t *js_host_times(const struct js_host *host, size_t *n_times)
{
    *n_times = host->alignment.n_times;
    return host->alignment.times;
}

const char *js_host_type(const struct js_host *host, size_t index)
{
    return index < host->types.count ? host->types.items[index].name : NULL;
}

const struct js_mark *js_host_mark(const struct js_host *host, size_t index)
{
    return index < host->marks.count ? &host->marks.items[index] : NULL;
}

const struct js_problem *js_host_problem(const struct js_host *host, size_t index)
{
    return problems_get(&host->problems, index);
}

const char *js_host_why_missing(const struct js_host *host, const char *type, const char *key)
{
    char fact[sizeof "missing." + REC_MAX_NAME];
    snprintf(fact, sizeof fact, "missing.%s", key ? key : "");
    for (size_t i = 0; i < host->timeline.fragments.count; i++) {
        const struct fragment *fragment = host->timeline.fragments.items[i];
        for (size_t j = 0; j < fragment->incomplete_types.count; j++) {
            const struct rec_type *incomplete = fragment->incomplete_types.items[j];
            const char *why = rec_fact(incomplete->facts, fact);
            if (text_equal(incomplete->name, type) &&
                (why || (why = rec_fact(incomplete->facts, "missing"))))
                return why;
        }
    }
    return NULL;
}

static int say_no_type(const struct js_host *host, const char *type, struct js_error *error)
{
    const char *name = js_host_get_info(host)->name, *why = js_host_why_missing(host, type, NULL);
    if (why)
        return error_set(error, ENOENT, "%s has no values of %s: %s", name, type, why);
    struct suggestions suggestions = {.wanted = type};
    char nearest[700];
    for (size_t i = 0; error && i < host->types.count; i++)
        suggestions_offer(&suggestions, host->types.items[i].name);
    return error_set(error, ENOENT, "%s has no type '%s' in job %s%s", name, type,
                     host->run->info.job,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}

int js_host_table(struct js_host *host, const char *type, const struct js_table **table,
                  struct js_error *error)
{
    struct host_type *entry = type_named(host, type);
    if (!entry)
        return say_no_type(host, type, error);
    if (!entry->table) {
        struct js_table *made = NULL;
        int result = gather_table(host->run->archive, &host->timeline,
                                  (struct wanted){entry->name, host->wanted.key}, &made, error);
        if (!result && derive_table(made, host->timeline.span->interval) < 0)
            result = error_no_memory(error);
        if (!result && host->wanted.key)
            table_keep_column(made, host->wanted.key);
        if (!result)
            result = align_table(made, &host->alignment, error);
        if (result < 0) {
            table_free(made);
            return result;
        }
        entry->table = made;
    }
    *table = entry->table;
    return 0;
}

void host_drop_table(struct js_host *host, const char *type)
{
    struct host_type *entry = type_named(host, type);
    if (entry) {
        table_free(entry->table);
        entry->table = NULL;
    }
}
