/* Runs, lists and summaries from the service. Each reading mirrors one in service_answer.c.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "reader/api/service.h"
#include "reader/index/filter.h"
#include "reader/metrics/history.h"
#include "reader/metrics/summary.h"

enum {
    HOSTS_AT_ONCE = 2
};

/* A summary that came with a list. */
struct served_run {
    struct wire_reader summary; /* it has a reference to its reply */
    bool is_recent;
};

/* ---- Questions ---- */

static void add_time(struct service_query *query, const char *name, int64_t nanoseconds)
{
    struct tm fields;
    char text[64];
    strftime(text, sizeof text, "%FT%TZ",
             gmtime_r(&(time_t){nanoseconds / NS_PER_SECOND}, &fields));
    service_add(query, name, text);
}

/* Times are worked out here, since the service does not know the caller's zone. */
static int add_filter(const struct js_archive *archive, const char *const *pairs,
                      struct service_query *query, struct js_error *error)
{
    const char *bounds[2] = {0}, *times[5] = {0}, **next = times;
    for (; pairs && *pairs; pairs += 2) {
        char name[64];
        snprintf(name, sizeof name, "f.%s", *pairs);
        if (!pairs[1])
            return error_set(error, EINVAL, "the filter '%s' has no value", *pairs);
        if (text_equal(*pairs, "since") || text_equal(*pairs, "until"))
            bounds[**pairs == 'u'] = pairs[1];
        else
            service_add(query, name, pairs[1]);
    }
    for (int i = 0; i < 2; i++) {
        if (bounds[i]) {
            *next++ = i ? "until" : "since";
            *next++ = bounds[i];
        }
    }
    struct filter filter = {0};
    int result = filter_parse(archive, times, &filter, error);
    if (!result && bounds[0])
        add_time(query, "f.since", filter.period.since);
    if (!result && bounds[1])
        add_time(query, "f.until", filter.period.until + 1);
    filter_free(&filter);
    return result;
}

int service_ask_for(struct js_archive *archive, const char *call, struct service_query query,
                    const char *const *filter, struct arena *memory, struct wire_reader *in,
                    struct js_error *error)
{
    int result = add_filter(archive, filter, &query, error);
    if (result < 0)
        free(query.text.data);
    return result < 0 ? result : service_ask(archive, call, &query, memory, in, error);
}

struct service_query service_query_of(const struct js_run *run)
{
    const struct js_run_info *info = &run->info;
    struct service_query query = {0};
    char name[2 * REC_MAX_NAME + 32];
    snprintf(name, sizeof name, info->subject == JS_SUBJECT_HOST ? "%s" : "%s@%zu", info->job,
             info->number);
    service_add(&query, "id", name);
    if (info->subject == JS_SUBJECT_HOST) {
        service_add(&query, "f.since", js_run_fact(run, "since"));
        service_add(&query, "f.until", js_run_fact(run, "until"));
    }
    service_add_number(&query, "start", info->start);
    service_add_number(&query, "end", info->end);
    service_add_number(&query, "interval", info->interval);
    return query;
}

/* ---- Runs ---- */

static struct rec_facts get_facts(struct wire_reader *in)
{
    size_t count = codec_count(&in->codec, 0);
    struct rec_fact *facts = wire_room(in, &count, sizeof *facts);
    for (size_t i = 0; i < count; i++) {
        facts[i].name = wire_get_text(in);
        facts[i].value = wire_get_text(in);
        in->codec.damaged |= !facts[i].name && !in->codec.out_of_memory;
    }
    return (struct rec_facts){facts, count};
}

static int get_run(struct js_archive *archive, struct wire_reader *in, struct js_run **run,
                   struct js_error *error)
{
    struct js_run *made = run_new_empty(archive);
    if (!made)
        return error_no_memory(error);
    size_t n_runs, n_hosts;
    in->codec.memory = &made->memory;
    wire_get_struct(in, &js_run_info_shape, &made->info);
    made->siblings = wire_get_list(in, &js_run_info_shape, &n_runs);
    const struct js_host_info *hosts = wire_get_list(in, &js_host_info_shape, &n_hosts);
    made->spans = wire_room(in, &n_hosts, sizeof *made->spans);
    for (size_t i = 0; i < n_hosts; i++)
        made->spans[i] = (struct span){.info = hosts[i], .job = made->info.job};
    made->host_jobs.items = wire_get_list(in, &js_host_job_shape, &made->host_jobs.count);
    made->served_facts = get_facts(in);
    made->example_task = wire_get_text(in);
    if (codec_is_good(&in->codec))
        made->array = rec_fact(made->served_facts, "array");
    wire_get_problems(in, &made->problems);
    in->codec.damaged |=
        !in->codec.out_of_memory &&
        (!made->info.job || n_runs != made->info.n_runs || n_hosts != made->info.n_hosts);
    int result = wire_result(in, error);
    if (result < 0)
        js_run_unref(made);
    else
        *run = made;
    return result;
}

int service_find(struct js_archive *archive, const char *job, const char *since, const char *until,
                 struct js_run **run, struct js_error *error)
{
    const char *period[] = {"since", since, until ? "until" : NULL, until, NULL};
    struct service_query query = {0};
    struct wire_reader in;
    service_add(&query, "id", job);
    int result = service_ask_for(archive, "find", query,
                                 text_starts(job, "host:") ? period + (since ? 0 : 2) : NULL, NULL,
                                 &in, error);
    if (result < 0)
        return result;
    result = get_run(archive, &in, run, error);
    reply_unref(in.reply);
    return result;
}

int service_list(struct js_archive *archive, const char *const *filter, struct problems *problems,
                 struct wire_reader *in, struct js_error *error)
{
    int result = service_ask_for(archive, "list", (struct service_query){0}, filter,
                                 &problems->text, in, error);
    if (result < 0)
        return result;
    wire_get_problems(in, problems);
    return wire_result(in, error);
}

int service_list_next(struct js_archive *archive, struct wire_reader *in, struct js_run **run,
                      struct js_error *error)
{
    struct js_run *made;
    if (in->codec.at == in->codec.end || !codec_is_good(&in->codec))
        return wire_result(in, error);
    int result = get_run(archive, in, &made, error);
    if (result < 0)
        return result;
    bool is_recent = codec_unsigned(&in->codec, 0);
    size_t size = 0;
    const unsigned char *summary = codec_bytes(&in->codec, NULL, &size);
    if (size && (made->served = wire_room(in, &(size_t){0}, sizeof *made->served))) {
        *made->served = (struct served_run){*in, is_recent};
        made->served->summary.codec.at = summary;
        made->served->summary.codec.end = summary + size;
        in->reply->references++;
    }
    if ((result = wire_result(in, error)) < 0)
        js_run_unref(made);
    else
        *run = made;
    return result < 0 ? result : 1;
}

static void release(struct served_run *served)
{
    reply_unref(served->summary.reply);
}

/* ---- Summaries ---- */

static struct js_history *get_history(struct js_run *run, struct wire_reader *in)
{
    struct js_history *history = calloc(1, sizeof *history);
    in->codec.out_of_memory |= !history;
    if (!history)
        return NULL;
    struct arena *memory = in->codec.memory;
    size_t n_metrics = run->archive->definitions->metrics.count;
    history->run = run_ref(run);
    in->codec.memory = &history->memory;
    history->times = wire_get_times(in, &history->n_times);
    history->metrics = wire_room(in, &n_metrics, sizeof *history->metrics);
    for (size_t i = 0; i < n_metrics; i++)
        history->metrics[i].values = wire_get_doubles(in, history->n_times - !!history->n_times);
    in->codec.memory = memory;
    return history;
}

/* Hosts go by name, since a running job may have gained one. */
static void get_host_values(struct wire_reader *in, struct js_summary *summary, size_t n_metrics)
{
    const struct js_run *run = summary->run;
    size_t count = run->info.n_hosts * n_metrics;
    summary->host_values = wire_room(in, &count, sizeof *summary->host_values);
    for (size_t i = 0; i < count; i++)
        summary->host_values[i] = NAN;
    for (size_t i = 0, n_sent = codec_count(&in->codec, 0); i < n_sent; i++) {
        const char *name = wire_get_text(in);
        const double *values = wire_get_doubles(in, n_metrics);
        if (!name || !values || !count)
            continue;
        int host = i < run->info.n_hosts && text_equal(run->spans[i].info.name, name)
                       ? (int)i
                       : js_run_find_host(run, name, NULL);
        if (host >= 0)
            memcpy(summary->host_values + (size_t)host * n_metrics, values,
                   n_metrics * sizeof *values);
    }
}

static void get_summary(struct wire_reader *in, struct js_summary *summary)
{
    const struct js_archive *archive = summary->run->archive;
    struct job_work *work = &summary->work;
    size_t n_metrics;
    summary->metrics = wire_get_list(in, &js_metric_shape, &n_metrics);
    in->codec.damaged |=
        !in->codec.out_of_memory && n_metrics != archive->definitions->metrics.count;
    for (size_t i = 0; i < n_metrics; i++)
        summary->metrics[i].definition = js_archive_metric(archive, i);
    summary->latest = wire_get_doubles(in, n_metrics);
    get_host_values(in, summary, n_metrics);
    wire_get_struct(in, &js_quality_shape, &summary->quality);
    WIRE_GET_EACH (in, finding, summary->findings.list) {
        wire_get_struct(in, &js_finding_shape, &finding->public);
        finding->evidence = wire_get_list(in, &js_evidence_shape, &finding->public.n_evidence);
    }
    WIRE_GET_ITEMS(in, js_type_quality, summary->types);
    WIRE_GET_ITEMS(in, js_mark, summary->marks);
    wire_get_problems(in, &summary->problems);
    work->steps = wire_get_list(in, &js_step_shape, &work->n_real_steps);
    work->ranks = wire_get_list(in, &js_rank_shape, &work->totals.lists[WORK_RANK].all.count);
    work->programs =
        wire_get_list(in, &js_program_shape, &work->totals.lists[WORK_PROGRAM].all.count);
    work->program = wire_get_text(in);
    summary->served_application = wire_get_text(in);
    wire_get_struct(in, &js_task_counts_shape, &summary->array.counts);
    WIRE_GET_ITEMS(in, js_spread, summary->array.spreads);
    WIRE_GET_ITEMS(in, js_task, summary->array.tasks);
    if (codec_unsigned(&in->codec, 0))
        summary->history = get_history(summary->run, in);
}

static int summarize(struct js_run *run, const char *kind, struct js_summary **summary,
                     struct js_error *error)
{
    struct js_summary *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->run = run_ref(run);
    struct wire_reader in;
    int result = 0;
    if (run->served && text_equal(kind, run->served->is_recent ? "recent" : "brief")) {
        in = run->served->summary;
        in.codec.memory = &made->memory;
        in.reply->references++;
    } else {
        struct service_query query = service_query_of(run);
        service_add(&query, "kind", kind);
        result = service_ask(run->archive, "summary", &query, &made->memory, &in, error);
    }
    if (!result) {
        get_summary(&in, made);
        result = service_done(&in, error);
    }
    if (result < 0)
        js_summary_free(made);
    else
        *summary = made;
    return result;
}

static int read_history(struct js_run *run, struct js_history **history, struct js_error *error)
{
    struct service_query query = service_query_of(run);
    struct wire_reader in;
    int result = service_ask(run->archive, "history", &query, NULL, &in, error);
    if (result < 0)
        return result;
    struct js_history *made = get_history(run, &in);
    if ((result = service_done(&in, error)) < 0)
        js_history_free(made);
    else
        *history = made;
    return result;
}

/* ---- The handle ---- */

static void get_schemas(struct wire_reader *in, struct js_archive *archive)
{
    WIRE_GET_EACH (in, type, archive->described) {
        wire_get_struct(in, &js_type_shape, &type->type);
        type->keys = wire_get_list(in, &js_key_shape, &type->type.n_keys);
    }
    WIRE_GET_EACH (in, metric, archive->definitions->metrics)
        wire_get_struct(in, &js_metric_definition_shape, &metric->public);
    WIRE_GET_EACH (in, rule, archive->rules->list)
        wire_get_struct(in, &js_rule_shape, &rule->public);
    WIRE_GET_EACH (in, figure, archive->rules->figures)
        wire_get_struct(in, &js_metric_definition_shape, &figure->public);
}

int service_open(struct js_archive *archive, const char *path, struct js_error *error)
{
    static const struct service_calls calls = {
        summarize,          read_history,        service_times,      service_read_host,
        service_read_table, service_host_metric, service_core_usage, release};
    if (archive->accounting.paths.count || archive->accounting.ask_sacct)
        return error_set(error, EINVAL, "%s: the service reads its own accounting, and no other",
                         path);
    if (!(archive->path = arena_strdup(&archive->memory, path)))
        return error_no_memory(error);
    archive->service = &calls;
    archive->n_threads = archive->n_threads < HOSTS_AT_ONCE ? archive->n_threads : HOSTS_AT_ONCE;
    struct wire_reader in;
    int result =
        service_ask(archive, "schemas", &(struct service_query){0}, &archive->memory, &in, error);
    if (result < 0)
        return result;
    get_schemas(&in, archive);
    return service_done(&in, error);
}
