/* A run's metrics and data quality. Each host is boiled down to a few numbers and then freed. */
#include <math.h>
#include <stdlib.h>

#include "base/cpulist.h"
#include "base/names.h"
#include "base/text.h"
#include "reader/archive.h"
#include "reader/metrics/evaluate.h"
#include "reader/pool.h"

enum {
    MOST_MARKS = 10000
};

struct js_summary {
    struct js_run *run;
    struct js_metric *metrics;
    struct host_figures *hosts;
    struct js_quality quality;
    ARRAY(struct js_type_quality) types;
    ARRAY(struct js_mark) marks;
    struct problems problems;
    struct names text; /* hosts say much the same, so their text is kept once */
    struct arena memory;
};

/* What a worker hands over. Its text is borrowed from the host. */
struct digest {
    struct js_host *host;
    ARRAY(struct js_type_quality) types;
};

static struct js_type_quality assess_table(const struct js_table *table)
{
    struct js_type_quality quality = {.type = table->info.type, .lowest_coverage = 1};
    memcpy(quality.corrections, table->info.corrections, sizeof quality.corrections);
    for (size_t i = 0; i < table->info.n_devices * table->info.n_keys; i++) {
        const struct js_series *series = &table->series[i];
        if (series->coverage < quality.lowest_coverage)
            quality.lowest_coverage = series->coverage;
        if (series->has_values &&
            table->columns.items[i % table->info.n_keys].key.kind == JS_COUNTER) {
            quality.n_counters++;
            quality.n_lower_bounds += series->bound == JS_LOWER_BOUND;
        }
    }
    return quality;
}

static int digest_type(const struct definitions *definitions, struct digest *digest,
                       const char *type, struct host_figures *figures, struct js_error *error)
{
    const struct js_table *table;
    int result = js_host_table(digest->host, type, &table, error);
    if (result == -E2BIG && !signals_use_type(definitions, type))
        return 0;
    if (result < 0)
        return result;
    bool good = ARRAY_PUSH(digest->types, assess_table(table));
    for (size_t i = 0; i < definitions->signals.count && good; i++)
        good =
            signal_offer_table(&definitions->signals.items[i], table, &figures->readings[i]) == 0;
    if (table->per_cpu && table->info.n_devices > figures->cores)
        figures->cores = table->info.n_devices;
    host_drop_table(digest->host, type);
    return good ? 0 : error_no_memory(error);
}

static int digest_host(void *context, size_t index, struct loader *loader, void **product,
                       struct js_error *error)
{
    const struct js_summary *summary = context;
    struct host_figures *figures = &summary->hosts[index];
    struct digest *digest = *product = calloc(1, sizeof *digest);
    if (!digest)
        return error_no_memory(error);
    int result = host_read(summary->run, index, JS_ALIGN_NONE, NULL, loader, &digest->host, error);
    for (size_t i = 0; !result && js_host_type(digest->host, i); i++)
        result = digest_type(&summary->run->archive->definitions, digest,
                             js_host_type(digest->host, i), figures, error);
    struct cpulist cpus = {0};
    const char *listed = rec_fact(summary->run->spans[index].facts, "cpus");
    if (listed && *listed && cpulist_parse(&cpus, listed))
        figures->cores = cpulist_count(&cpus);
    return result;
}

static void discard_digest(void *product)
{
    struct digest *digest = product;
    js_host_free(digest->host);
    free(digest->types.items);
    free(digest);
}

/* Replaces borrowed text with the summary's own. */
static bool keep_text(struct js_summary *summary, const char **text)
{
    if (!*text)
        return true;
    ssize_t number = names_add(&summary->text, *text);
    *text = number < 0 ? NULL : summary->text.list.items[number];
    return number >= 0;
}

static bool merge_type(struct js_summary *summary, struct js_type_quality more)
{
    if (!keep_text(summary, &more.type))
        return false;
    for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
        summary->quality.corrections[kind] += more.corrections[kind];
    for (size_t i = 0; i < summary->types.count; i++) {
        struct js_type_quality *all = &summary->types.items[i];
        if (all->type != more.type)
            continue;
        all->n_counters += more.n_counters;
        all->n_lower_bounds += more.n_lower_bounds;
        all->lowest_coverage = fmin(all->lowest_coverage, more.lowest_coverage);
        for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
            all->corrections[kind] += more.corrections[kind];
        return true;
    }
    return ARRAY_PUSH(summary->types, more);
}

static void merge_timeline(struct js_summary *summary, const struct timeline *timeline,
                           size_t cores)
{
    struct js_quality *quality = &summary->quality;
    const struct js_run_info *run = &summary->run->info;
    const struct span *span = timeline->span;
    if (timeline->samples.count > 1) {
        quality->n_hosts_with_data++;
        quality->n_cores += cores;
    }
    quality->n_samples += timeline->samples.count;
    quality->n_gaps += timeline->n_gaps;
    quality->n_reboots += timeline->n_reboots;
    quality->n_clock_steps += timeline->n_clock_steps;
    quality->n_shared_hosts += timeline->shared;
    quality->n_late_hosts +=
        !span->info.has_begin && span->info.start - run->start > span->interval;
    quality->n_early_hosts += !span->info.has_end && run->end - span->info.end > span->interval;
}

static int merge_digest(void *context, size_t index, void *product, struct js_error *error)
{
    struct js_summary *summary = context;
    const struct digest *digest = product;
    const struct js_host *host = digest->host;
    const struct definitions *definitions = &summary->run->archive->definitions;
    bool good = true;
    merge_timeline(summary, &host->timeline, summary->hosts[index].cores);
    for (size_t i = 0; i < definitions->signals.count && good; i++) {
        struct signal_reading *reading = &summary->hosts[index].readings[i];
        if (!reading->known)
            reading->note = signal_why_unknown(&definitions->signals.items[i], host, reading);
        good = keep_text(summary, &reading->note);
    }
    for (size_t i = 0; i < digest->types.count && good; i++)
        good = merge_type(summary, digest->types.items[i]);
    for (size_t i = 0; i < host->marks.count && summary->marks.count < MOST_MARKS && good; i++) {
        struct js_mark mark = host->marks.items[i];
        good = keep_text(summary, &mark.kind) && keep_text(summary, &mark.text) &&
               ARRAY_PUSH(summary->marks, mark);
    }
    problems_append(&summary->problems, &host->problems);
    return good && !summary->problems.out_of_memory ? 0 : error_no_memory(error);
}

static bool allocate(struct js_summary *summary)
{
    const struct definitions *definitions = &summary->run->archive->definitions;
    size_t n_hosts = summary->run->info.n_hosts, n_signals = definitions->signals.count;
    struct signal_reading *readings =
        arena_alloc(&summary->memory, n_hosts * n_signals, sizeof *readings);
    summary->hosts = arena_alloc(&summary->memory, n_hosts, sizeof *summary->hosts);
    summary->metrics =
        arena_alloc(&summary->memory, definitions->metrics.count, sizeof *summary->metrics);
    problems_append(&summary->problems, &summary->run->problems);
    if (!readings || !summary->hosts || !summary->metrics || summary->problems.out_of_memory)
        return false;
    for (size_t i = 0; i < n_hosts; i++)
        summary->hosts[i].readings = readings + i * n_signals;
    return true;
}

static int by_type(const void *left, const void *right)
{
    return strcmp(((const struct js_type_quality *)left)->type,
                  ((const struct js_type_quality *)right)->type);
}

static int by_time(const void *left, const void *right)
{
    const struct js_mark *a = left, *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : strverscmp(a->host, b->host);
}

int js_run_summarize(struct js_run *run, struct js_summary **summary, struct js_error *error)
{
    struct js_summary *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->run = run_ref(run);
    struct pool_job job = {run->info.n_hosts, made, digest_host, merge_digest, discard_digest};
    int result =
        allocate(made) ? pool_run(&job, run->archive->n_threads, error) : error_no_memory(error);
    if (result < 0) {
        js_summary_free(made);
        return result;
    }
    const struct definitions *definitions = &run->archive->definitions;
    for (size_t i = 0; i < definitions->metrics.count; i++)
        made->metrics[i] =
            evaluate_metric(&definitions->metrics.items[i], made->hosts, run->info.n_hosts);
    ARRAY_SORT(made->types, by_type);
    ARRAY_SORT(made->marks, by_time);
    *summary = made;
    return 0;
}

void js_summary_free(struct js_summary *summary)
{
    if (!summary)
        return;
    free(summary->types.items);
    free(summary->marks.items);
    problems_free(&summary->problems);
    names_free(&summary->text);
    arena_free(&summary->memory);
    js_run_unref(summary->run);
    free(summary);
}

const struct js_metric *js_summary_metric(const struct js_summary *summary, size_t index)
{
    return index < summary->run->archive->definitions.metrics.count ? &summary->metrics[index]
                                                                    : NULL;
}

double js_summary_host_value(const struct js_summary *summary, size_t metric, size_t host)
{
    const struct definitions *definitions = &summary->run->archive->definitions;
    if (metric >= definitions->metrics.count || host >= summary->run->info.n_hosts)
        return NAN;
    return evaluate_metric(&definitions->metrics.items[metric], &summary->hosts[host], 1).value;
}

const struct js_quality *js_summary_quality(const struct js_summary *summary)
{
    return &summary->quality;
}

const struct js_type_quality *js_summary_type(const struct js_summary *summary, size_t index)
{
    return index < summary->types.count ? &summary->types.items[index] : NULL;
}

const struct js_mark *js_summary_mark(const struct js_summary *summary, size_t index)
{
    return index < summary->marks.count ? &summary->marks.items[index] : NULL;
}

const struct js_problem *js_summary_problem(const struct js_summary *summary, size_t index)
{
    return problems_get(&summary->problems, index);
}
