/* The service's end of a handle on unix:PATH. It writes what the getters give, so a narrowed handle
 * decides what leaves. */
#include <stdlib.h>

#include "base/text.h"
#include "reader/api/service.h"
#include "reader/series/host.h"

/* The two clocks of a sample are not read at the same moment. */
#define CLOCK_SLACK (2 * NS_PER_MS)

struct answer {
    struct js_archive *archive;
    const char *const *query;
    ARRAY(const char *) filter;
    struct js_run *run;
    struct js_host *host;
    struct wire_writer out;
};

static const char *value_of(const char *const *pairs, const char *name)
{
    const char *value = NULL;
    for (; pairs && *pairs; pairs += 2)
        value = text_equal(*pairs, name) ? pairs[1] : value;
    return value;
}

/* 0 if it is missing. */
static int64_t number_of(const struct answer *answer, const char *name)
{
    const char *text = value_of(answer->query, name);
    uint64_t number;
    return text && text_to_u64(text, &number) && number <= REC_MAX_TIME ? (int64_t)number : 0;
}

static int answer_schemas(struct answer *answer, struct js_error *error)
{
    const struct js_archive *archive = answer->archive;
    struct wire_writer *out = &answer->out;
    WIRE_PUT_EACH(out, js_type, i, js_archive_type(archive, i),
                  WIRE_PUT_LIST(out, js_key, j, js_archive_key(archive, i, j)));
    WIRE_PUT_LIST(out, js_metric_definition, i, js_archive_metric(archive, i));
    WIRE_PUT_LIST(out, js_rule, i, js_archive_rule(archive, i));
    WIRE_PUT_LIST(out, js_metric_definition, i, js_archive_rule_figure(archive, i));
    return wire_flush(out, error);
}

/* ---- Runs and their summaries ---- */

static void add_fact_name(struct wire_writer *out, const struct js_run *run, const char *name,
                          struct names *names)
{
    out->codec.out_of_memory |= js_run_fact(run, name) && names_add(names, name) < 0;
}

static void put_facts(struct wire_writer *out, const struct js_run *run)
{
    static const char *const others[] = {"raw_id", "node_list", "array", "step"};
    struct names names = {0};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        add_fact_name(out, run, others[i], &names);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        if (i != ACCOUNTING_STEPS)
            add_fact_name(out, run, accounting_fact_names[i], &names);
    for (size_t i = 0; i < run->record.info.n_hosts; i++)
        for (size_t j = 0; j < run->record.spans[i].facts.count; j++)
            add_fact_name(out, run, run->record.spans[i].facts.items[j].name, &names);
    codec_unsigned(&out->codec, names.list.count);
    for (size_t i = 0; i < names.list.count; i++) {
        wire_put_text(out, names.list.items[i]);
        wire_put_text(out, js_run_fact(run, names.list.items[i]));
    }
    names_free(&names);
}

static void put_run(struct wire_writer *out, const struct js_run *run)
{
    wire_put_struct(out, &js_run_info_shape, js_run_get_info(run));
    WIRE_PUT_LIST(out, js_run_info, i, js_run_sibling(run, i));
    WIRE_PUT_LIST(out, js_host_info, i, js_run_host(run, i));
    WIRE_PUT_LIST(out, js_host_job, i, js_run_host_job(run, i));
    put_facts(out, run);
    wire_put_text(out, run->example_task);
    WIRE_PUT_LIST(out, js_problem, i, js_run_problem(run, i));
}

static void put_history(struct wire_writer *out, const struct js_archive *archive,
                        const struct js_history *history)
{
    size_t n_times;
    const int64_t *times = js_history_times(history, &n_times);
    wire_put_times(out, times, n_times);
    for (size_t i = 0; js_archive_metric(archive, i); i++)
        wire_put_doubles(out, js_history_values(history, i), n_times - !!n_times);
}

static void put_metrics(struct wire_writer *out, const struct js_run *run,
                        const struct js_summary *summary)
{
    size_t n_metrics = 0;
    WIRE_PUT_EACH(out, js_metric, i, js_summary_metric(summary, i), n_metrics++);
    codec_unsigned(&out->codec, n_metrics + 1);
    for (size_t i = 0; i < n_metrics; i++)
        codec_double(&out->codec, js_summary_latest(summary, i));
    codec_unsigned(&out->codec, run->info.n_hosts);
    for (size_t host = 0; host < run->info.n_hosts; host++) {
        wire_put_text(out, js_run_host(run, host)->name);
        codec_unsigned(&out->codec, n_metrics + 1);
        for (size_t i = 0; i < n_metrics; i++)
            codec_double(&out->codec, js_summary_host_value(summary, i, host));
    }
}

static void put_summary(struct wire_writer *out, const struct js_run *run,
                        const struct js_summary *summary)
{
    put_metrics(out, run, summary);
    wire_put_struct(out, &js_quality_shape, js_summary_quality(summary));
    WIRE_PUT_EACH(
        out, js_finding, i, js_summary_finding(summary, i),
        WIRE_PUT_LIST(out, js_evidence, j, js_finding_evidence(js_summary_finding(summary, i), j)));
    WIRE_PUT_LIST(out, js_type_quality, i, js_summary_type(summary, i));
    WIRE_PUT_LIST(out, js_mark, i, js_summary_mark(summary, i));
    WIRE_PUT_LIST(out, js_problem, i, js_summary_problem(summary, i));
    WIRE_PUT_LIST(out, js_step, i, js_summary_step(summary, i));
    WIRE_PUT_LIST(out, js_rank, i, js_summary_rank(summary, i));
    WIRE_PUT_LIST(out, js_program, i, js_summary_program(summary, i));
    wire_put_text(out, js_summary_fact(summary, "program"));
    wire_put_text(out, js_summary_fact(summary, "application"));
    wire_put_struct(out, &js_task_counts_shape, js_summary_task_counts(summary));
    WIRE_PUT_LIST(out, js_spread, i, js_summary_spread(summary, i));
    WIRE_PUT_LIST(out, js_task, i, js_summary_task(summary, i));
    if (codec_unsigned(&out->codec, js_summary_history(summary) != NULL))
        put_history(out, run->archive, js_summary_history(summary));
}

static int summarize(struct js_run *run, const char *kind, struct js_summary **summary,
                     struct js_error *error)
{
    return (kind && text_equal(kind, "brief")    ? js_run_summarize_briefly
            : kind && text_equal(kind, "recent") ? js_run_summarize_recent
                                                 : js_run_summarize)(run, summary, error);
}

static int answer_find(struct answer *answer, struct js_error *error)
{
    put_run(&answer->out, answer->run);
    return wire_flush(&answer->out, error);
}

static int answer_summary(struct answer *answer, struct js_error *error)
{
    struct js_summary *summary = NULL;
    int result = summarize(answer->run, value_of(answer->query, "kind"), &summary, error);
    if (!result)
        put_summary(&answer->out, answer->run, summary);
    js_summary_free(summary);
    return result;
}

static int answer_history(struct answer *answer, struct js_error *error)
{
    struct js_history *history = NULL;
    int result = js_run_history(answer->run, &history, error);
    if (!result)
        put_history(&answer->out, answer->archive, history);
    js_history_free(history);
    return result;
}

/* A summary that fails is left out. The client then asks for it, and learns why. */
static void put_listed_summary(struct wire_writer *out, struct js_run *run, const char *kind)
{
    struct js_summary *summary = NULL;
    struct codec outer = out->codec;
    out->codec = (struct codec){0};
    if (kind && summarize(run, kind, &summary, NULL) == 0)
        put_summary(out, run, summary);
    js_summary_free(summary);
    struct codec inner = out->codec;
    out->codec = outer;
    out->codec.out_of_memory |= inner.out_of_memory;
    codec_unsigned(&out->codec, kind && text_equal(kind, "recent"));
    codec_bytes(&out->codec, inner.out.size ? inner.out.data : "", &inner.out.size);
    free(inner.out.data);
}

static int answer_list(struct answer *answer, struct js_error *error)
{
    struct js_list *list = NULL;
    int result = js_archive_list(answer->archive, answer->filter.items, &list, error);
    if (!result)
        WIRE_PUT_LIST(&answer->out, js_problem, i, js_list_problem(list, i));
    for (struct js_run *run; !result && (result = js_list_next(list, &run, error)) > 0;) {
        put_run(&answer->out, run);
        put_listed_summary(&answer->out, run, value_of(answer->filter.items, "summaries"));
        js_run_unref(run);
        result = wire_flush(&answer->out, error);
    }
    js_list_free(list);
    return result;
}

static int answer_usage(struct answer *answer, struct js_error *error)
{
    const char *by = value_of(answer->query, "by");
    struct wire_writer *out = &answer->out;
    struct js_usage *usage = NULL;
    int result =
        js_archive_usage(answer->archive, answer->filter.items, by ? by : "", &usage, error);
    if (result < 0)
        return result;
    wire_put_struct(out, &js_usage_info_shape, js_usage_get_info(usage));
    wire_put_struct(out, &js_usage_row_shape, js_usage_total(usage));
    WIRE_PUT_EACH(out, js_usage_row, i, js_usage_row(usage, i), result = wire_flush(out, error));
    WIRE_PUT_LIST(out, js_problem, i, js_usage_problem(usage, i));
    js_usage_free(usage);
    return result;
}

static int answer_nodes(struct answer *answer, struct js_error *error)
{
    struct wire_writer *out = &answer->out;
    struct js_nodes *nodes = NULL;
    int result = js_archive_nodes(answer->archive, answer->filter.items, &nodes, error);
    if (result < 0)
        return result;
    WIRE_PUT_EACH(
        out, js_node, i, js_nodes_node(nodes, i),
        WIRE_PUT_LIST(out, js_node_evidence, j, js_node_evidence(js_nodes_node(nodes, i), j)));
    WIRE_PUT_LIST(out, js_problem, i, js_nodes_problem(nodes, i));
    js_nodes_free(nodes);
    return 0;
}

static int answer_compare(struct answer *answer, struct js_error *error)
{
    struct js_comparison *comparison = NULL;
    int result = js_run_compare(answer->run, &comparison, error);
    if (result < 0)
        return result;
    wire_put_struct(&answer->out, &js_comparison_info_shape, js_comparison_get_info(comparison));
    WIRE_PUT_LIST(&answer->out, js_difference, i, js_comparison_difference(comparison, i));
    js_comparison_free(comparison);
    return 0;
}

/* ---- Hosts ---- */

static int answer_times(struct answer *answer, struct js_error *error)
{
    struct js_run *run = answer->run;
    const char *name = value_of(answer->query, "host");
    int only = name ? js_run_find_host(run, name, error) : 0;
    if (only < 0)
        return only;
    if (name) { /* it was the run's only host when the client found the run */
        run->spans += only;
        run->info.n_hosts = 1;
    }
    const int64_t *times;
    size_t count;
    int result =
        js_run_times(run, (enum js_align)number_of(answer, "align"), &times, &count, error);
    if (!result)
        wire_put_times(&answer->out, times, count);
    return result;
}

/* Its states are runs of one value, and its values are steps. */
static void put_series(struct wire_writer *out, const struct js_series *series, size_t n_times)
{
    wire_put_struct(out, &js_series_shape, series);
    for (size_t first = 0, end = 0; first < n_times; first = end) {
        while (end < n_times && series->states[end] == series->states[first])
            end++;
        codec_unsigned(&out->codec, series->states[first]);
        codec_unsigned(&out->codec, end - first);
    }
    for (size_t i = 0; i < n_times; i++)
        codec_time(&out->codec, (int64_t)series->values[i], i ? (int64_t)series->values[i - 1] : 0);
}

static int put_table(struct wire_writer *out, const struct js_table *table, struct js_error *error)
{
    const struct js_table_info *info = js_table_get_info(table);
    int result = 0;
    wire_put_struct(out, &js_table_info_shape, info);
    WIRE_PUT_LIST(out, js_key, i, js_table_key(table, i));
    for (size_t device = 0; !result && device < info->n_devices; device++) {
        wire_put_text(out, js_table_device(table, device));
        for (size_t key = 0; key < info->n_keys; key++)
            put_series(out, js_table_series(table, device, key), info->n_times);
        js_table_release_pages(table);
        result = wire_flush(out, error);
    }
    return result;
}

static int answer_tables(struct answer *answer, struct js_error *error)
{
    const char *type;
    int result = 0;
    for (size_t i = 0; !result && (type = js_host_type(answer->host, i)); i++) {
        const struct js_table *table;
        result = js_host_table(answer->host, type, &table, error);
        wire_put_text(&answer->out, type);
        wire_put_text(&answer->out, result == -E2BIG ? error->message : NULL);
        result = result == -E2BIG ? 0 : result ? result : put_table(&answer->out, table, error);
        host_drop_table(answer->host, type);
        result = result ? result : deadline_check(answer->archive->deadline, error);
    }
    wire_put_text(&answer->out, NULL);
    return result;
}

static int answer_host(struct answer *answer, struct js_error *error)
{
    const struct js_host *host = answer->host;
    struct wire_writer *out = &answer->out;
    for (size_t i = 0; !i || js_host_type(host, i - 1); i++)
        wire_put_text(out, js_host_type(host, i));
    WIRE_PUT_LIST(out, js_mark, i, js_host_mark(host, i));
    for (size_t i = 0; i < host->timeline->missing.count; i++) {
        const struct missing *missing = &host->timeline->missing.items[i];
        if (!host_shows_type(host, missing->type))
            continue;
        wire_put_text(out, missing->type);
        wire_put_text(out, missing->fact.name);
        wire_put_text(out, missing->fact.value);
    }
    wire_put_text(out, NULL);
    WIRE_PUT_LIST(out, js_problem, i, js_host_problem(host, i));
    return host->wanted.type ? answer_tables(answer, error) : 0;
}

/* 1 if there is such a row. *values becomes NULL if it has none. */
static int metric_row(struct js_host *host, size_t index, const char **name, double **values,
                      struct js_error *error)
{
    const struct js_metric_definition *metric = js_archive_metric(host->run->archive, index);
    if (!metric)
        return 0;
    *name = metric->name;
    *values = metric->over_time ? *values : NULL;
    int result = *values ? js_host_metric(host, index, *values, error) : 0;
    return result < 0 ? result : 1;
}

static int answer_rows(struct answer *answer, struct js_error *error)
{
    bool of_cores = text_equal(value_of(answer->query, "call"), "cores");
    size_t n_times;
    js_host_times(answer->host, &n_times);
    double *room = calloc(n_times, sizeof *room);
    int result = room ? 0 : error_no_memory(error);
    for (size_t i = 0; !result; i++) {
        double *values = room;
        const char *name;
        result = of_cores ? js_host_core_usage(answer->host, i, &name, values, error)
                          : metric_row(answer->host, i, &name, &values, error);
        if (result <= 0)
            break;
        wire_put_text(&answer->out, name);
        wire_put_doubles(&answer->out, values, n_times - 1);
        if ((result = wire_flush(&answer->out, error)) == 0)
            result = deadline_check(answer->archive->deadline, error);
    }
    wire_put_text(&answer->out, NULL);
    free(room);
    return result;
}

/* ---- What a call is about ---- */

static void cut_span(struct span *span, int64_t end)
{
    int64_t excess = span->info.end - end;
    if (excess <= CLOCK_SLACK || end < span->info.start)
        return;
    span->last.wall -= excess - CLOCK_SLACK;
    span->last.monotonic -= excess - CLOCK_SLACK;
    span->info.end = end;
    span->info.has_end = false;
    while (span->n_files > 1 && instant_order(span->files[span->n_files - 1].first, span->last) > 0)
        span->n_files--;
}

/* The service keeps nothing between calls, and a running job grows meanwhile. So each call says how
 * far the run reached when it was found, and later samples are left out. */
static void cut_run(const struct answer *answer)
{
    struct js_run *run = answer->run;
    int64_t start = number_of(answer, "start"), end = number_of(answer, "end"),
            interval = number_of(answer, "interval");
    size_t n_kept = 0;
    if (!run->info.n_hosts || end < run->info.start || run->info.subject == JS_SUBJECT_HOST)
        return;
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        cut_span(&run->spans[i], end);
        if (run->spans[i].info.start <= end || (!n_kept && i + 1 == run->info.n_hosts))
            run->spans[n_kept++] = run->spans[i];
    }
    run->info.n_hosts = n_kept;
    run->info.end = end < run->info.end ? end : run->info.end;
    run->info.start = start > run->info.start && start <= run->info.end ? start : run->info.start;
    /* A much shorter one would let a caller ask for any number of times. */
    if (interval >= run->info.interval / 2 && interval <= 2 * run->info.interval)
        run->info.interval = interval;
}

enum needs {
    NEEDS_NOTHING,
    NEEDS_RUN,
    NEEDS_CUT_RUN,
    NEEDS_HOST
};

static int open_run(struct answer *answer, enum needs needs, struct js_error *error)
{
    const char *id = value_of(answer->query, "id");
    int64_t start = number_of(answer, "start"), end = number_of(answer, "end");
    int result = js_archive_find_between(
        answer->archive, id ? id : "", value_of(answer->filter.items, "since"),
        value_of(answer->filter.items, "until"), &answer->run, error);
    if (result < 0)
        return result;
    const struct js_run_info *info = &answer->run->info;
    if (start && info->start && (info->start > end + GRACE || info->end + GRACE < start))
        return error_set(error, ESTALE, "%s is now another run; ask for it again", id);
    if (needs >= NEEDS_CUT_RUN)
        cut_run(answer);
    return 0;
}

static int open_host(struct answer *answer, struct js_error *error)
{
    const char *name = value_of(answer->query, "host");
    int64_t align = number_of(answer, "align");
    if (!name || align > JS_ALIGN_NONE)
        return error_set(error, EINVAL, "the call needs a host and an alignment");
    int index = js_run_find_host(answer->run, name, error);
    if (index < 0)
        return index;
    if (align != JS_ALIGN_NEAREST) /* whose times may be this host's, and must stay as they are */
        cut_span(&answer->run->spans[index], number_of(answer, "host_end"));
    const char *type = value_of(answer->query, "type");
    int64_t to = number_of(answer, "to");
    int result = to ? js_host_read_between(answer->run, (size_t)index, type,
                                           number_of(answer, "from"), to, &answer->host, error)
                    : js_host_read_paged(answer->run, (size_t)index, (enum js_align)align, type,
                                         value_of(answer->query, "key"), &answer->host, error);
    size_t count = 0;
    const int64_t *times = result ? NULL : js_host_times(answer->host, &count);
    wire_put_times(&answer->out, times, count);
    return result;
}

static int make_call(struct answer *answer, struct js_error *error)
{
    static const struct call {
        const char *name;
        enum needs needs;
        int (*write)(struct answer *answer, struct js_error *error);
    } calls[] = {
        {"schemas", NEEDS_NOTHING, answer_schemas}, {"list", NEEDS_NOTHING, answer_list},
        {"usage", NEEDS_NOTHING, answer_usage},     {"nodes", NEEDS_NOTHING, answer_nodes},
        {"compare", NEEDS_RUN, answer_compare},     {"find", NEEDS_RUN, answer_find},
        {"summary", NEEDS_RUN, answer_summary},     {"history", NEEDS_CUT_RUN, answer_history},
        {"times", NEEDS_CUT_RUN, answer_times},     {"host", NEEDS_HOST, answer_host},
        {"tables", NEEDS_HOST, answer_tables},      {"metrics", NEEDS_HOST, answer_rows},
        {"cores", NEEDS_HOST, answer_rows},
    };
    const char *name = value_of(answer->query, "call");
    for (const struct call *call = calls; name && call < calls + COUNT_OF(calls); call++) {
        if (!text_equal(call->name, name))
            continue;
        int result = call->needs ? open_run(answer, call->needs, error) : 0;
        if (!result && call->needs == NEEDS_HOST)
            result = open_host(answer, error);
        return result < 0 ? result : call->write(answer, error);
    }
    return error_set(error, EINVAL, "the library has no such call");
}

int js_archive_answer(struct js_archive *archive, const char *const *query, js_write_fn *write,
                      void *context, struct js_error *error)
{
    static const char prefix[] = WIRE_VERSION ".";
    const char *version = value_of(query, "version");
    if (archive->service)
        return archive_require_whole(archive, "serving", error);
    if (!version || !text_starts(version, prefix) ||
        !text_equal(version + strlen(prefix), shapes_checksum))
        return error_set(error, EPROTO,
                         "the service has another version of libjobstats (%s, protocol %s%s) than "
                         "this program; after an upgrade, restart the service",
                         js_version(), prefix, shapes_checksum);
    struct answer answer = {archive, query, .out = {.write = write, .context = context}};
    struct js_error cause;
    bool good = true;
    for (const char *const *pair = query; good && *pair; pair += 2)
        good = !text_starts(*pair, "f.") ||
               (ARRAY_PUSH(answer.filter, *pair + 2) && ARRAY_PUSH(answer.filter, pair[1]));
    int result = good && ARRAY_PUSH(answer.filter, NULL) ? make_call(&answer, &cause)
                                                         : error_no_memory(&cause);
    result = wire_finish(&answer.out, result, &cause);
    js_host_free(answer.host);
    js_run_unref(answer.run);
    free(answer.filter.items);
    return result < 0 ? error_set(error, -result, "%s", cause.message) : 0;
}
