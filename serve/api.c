#include "serve/api.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "render/job/report.h"
#include "render/page/page.h"
#include "render/tables/nodes.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

int api_me(struct request *request, struct js_error *error)
{
    struct json json = {.out = request->out};
    (void)error;
    json_open(&json, NULL, '{');
    json_text(&json, "user", request->viewer.user);
    json_text(&json, "role", role_name(request->viewer.role));
    json_open(&json, "accounts", '[');
    for (const char *const *pair = request->viewer.accounts; *pair; pair += 2) {
        json_open(&json, NULL, '{');
        json_text(&json, "cluster", *pair[0] ? pair[0] : NULL);
        json_text(&json, "account", pair[1]);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
    return 0;
}

/* The latest sample of the first few runs that pass. */
static int find_latest(struct js_archive *archive, const char *const *filter, int64_t *latest,
                       struct js_error *error)
{
    struct js_list *list = NULL;
    int result = js_archive_list(archive, filter, &list, error);
    for (struct js_run *run; result >= 0 && (result = js_list_next(list, &run, error)) > 0;) {
        const struct js_run_info *info = js_run_get_info(run);
        *latest = info->n_hosts && info->end > *latest ? info->end : *latest;
        js_run_unref(run);
    }
    js_list_free(list);
    return result;
}

int api_status(struct request *request, struct js_error *error)
{
    int64_t latest = 0, now = clock_wall();
    int result = find_latest(request->archive, WORDS("since", "1h", "sort", "-end", "limit", "20"),
                             &latest, error);
    if (!result && !latest)
        result =
            find_latest(request->archive, WORDS("sort", "-start", "limit", "100"), &latest, error);
    int64_t seconds = latest / NS_PER_SECOND, age = (now - latest) / NS_PER_SECOND;
    struct json json = {.out = request->out};
    json_open(&json, NULL, '{');
    json_text(&json, "version", js_version());
    json_time(&json, "now", now);
    json_number(&json, "last_sample", latest ? (double)seconds : NAN);
    json_number(&json, "age", latest ? fmax(0, (double)age) : NAN);
    json_close(&json, '}');
    return result;
}

/* ---- Tables ---- */

static int read_format(struct request *request, enum format *format, struct js_error *error)
{
    const char *name = request_value(request, "format");
    *format = name && text_equal(name, "csv") ? FORMAT_CSV : FORMAT_JSON;
    if (*format == FORMAT_CSV)
        request->type = "text/csv; charset=utf-8";
    else if (name && !text_equal(name, "json"))
        return error_set(error, EINVAL, "format is json or csv, not '%.100s'", name);
    return 0;
}

static int start_table(struct request *request, struct overview *overview, struct js_error *error)
{
    *overview = (struct overview){request->out, .messages = &request->messages};
    return read_format(request, &overview->format, error);
}

static int open_list(struct request *request, const char *const *own, const char *const *more,
                     struct js_list **list, struct js_error *error)
{
    const char *const *filter;
    int result = request_filter(request, own, more, &filter, error);
    if (!result)
        result = js_archive_list(request->archive, filter, list, error);
    for (size_t i = 0; !result && js_list_problem(*list, i); i++)
        messages_problem(&request->messages, js_list_problem(*list, i));
    return result;
}

/* Those of metrics=, and those that the jobs are chosen or sorted by. */
static int choose_metrics(struct request *request, struct list_metrics *metrics,
                          struct js_error *error)
{
    const char *const *where = request_values(request, "where");
    const char *const *sort = request_values(request, "sort");
    const char *asked = request_value(request, "metrics");
    char *rest = arena_strdup(&request->memory, asked ? asked : "");
    if (!where || !sort || !rest)
        return error_no_memory(error);
    *metrics = list_metrics_named(request->archive, where, sort);
    for (const char *name; (name = strtok_r(NULL, ", ", &rest));) {
        int index = js_archive_find_metric(request->archive, name, error);
        if (index < 0)
            return error_set(error, EINVAL, "%s", error->message);
        size_t at = 0;
        while (at < metrics->count && metrics->indexes[at] != (size_t)index)
            at++;
        if (at == LIST_MOST_METRICS)
            return error_set(error, EINVAL, "a table has at most %d metrics", LIST_MOST_METRICS);
        metrics->indexes[at] = (size_t)index;
        metrics->names[at] = js_archive_metric(request->archive, (size_t)index)->name;
        metrics->count += at == metrics->count;
    }
    return 0;
}

int api_jobs(struct request *request, struct js_error *error)
{
    struct overview overview;
    struct list_metrics metrics;
    struct js_list *list = NULL;
    uint64_t offset = 0, limit = INT64_MAX;
    char last[32];
    if (start_table(request, &overview, error) ||
        request_count(request, "offset", &offset, error) ||
        request_count(request, "limit", &limit, error) || choose_metrics(request, &metrics, error))
        return -error->code;
    snprintf(last, sizeof last, "%llu", (unsigned long long)offset + limit);
    int result =
        open_list(request, WORDS("format", "offset", "limit", "metrics"),
                  WORDS("limit", last, "summaries", metrics.count ? "brief" : NULL), &list, error);
    for (struct js_run *run; result >= 0 && offset--; js_run_unref(run))
        if ((result = js_list_next(list, &run, error)) <= 0)
            break;
    if (result >= 0)
        result = list_write(&overview, list, &metrics, error);
    js_list_free(list);
    return result;
}

int api_audit(struct request *request, struct js_error *error)
{
    const char *const *rules = request_values(request, "rule");
    struct overview overview;
    struct js_list *list = NULL;
    uint64_t limit = SIZE_MAX;
    if (!rules)
        return error_no_memory(error);
    if (start_table(request, &overview, error) || request_count(request, "limit", &limit, error) ||
        audit_check_rules(request->archive, rules, error))
        return -error->code;
    int result = open_list(request, WORDS("format", "limit", "rule"), WORDS("summaries", "brief"),
                           &list, error);
    if (!result)
        result = audit_write(&overview, list, rules, limit, error);
    js_list_free(list);
    return result;
}

int api_usage(struct request *request, struct js_error *error)
{
    const char *by = request_value(request, "by") ? request_value(request, "by") : "user";
    const char *const *filter;
    struct overview overview;
    struct js_usage *usage;
    if (start_table(request, &overview, error) ||
        request_filter(request, WORDS("format", "by"), NULL, &filter, error) ||
        js_archive_usage(request->archive, filter, by, &usage, error))
        return -error->code;
    for (size_t i = 0; js_usage_problem(usage, i); i++)
        messages_problem(&request->messages, js_usage_problem(usage, i));
    usage_write(&overview, usage);
    js_usage_free(usage);
    return 0;
}

int api_top(struct request *request, struct js_error *error)
{
    struct overview overview;
    struct js_list *list = NULL;
    uint64_t limit = SIZE_MAX;
    if (start_table(request, &overview, error) || request_count(request, "limit", &limit, error))
        return -error->code;
    struct top_options options = {.now = clock_wall() / NS_PER_SECOND * NS_PER_SECOND,
                                  .most_rows = limit};
    int result = open_list(request, WORDS("format", "limit"),
                           WORDS("running", "yes", "summaries", "recent"), &list, error);
    if (!result)
        result = top_write(&overview, request->archive, list, &options, error);
    js_list_free(list);
    return result;
}

int api_nodes(struct request *request, struct js_error *error)
{
    const char *const *options;
    struct overview overview;
    struct js_nodes *nodes;
    if (start_table(request, &overview, error) ||
        request_filter(request, WORDS("format", "cluster"), NULL, &options, error) ||
        js_archive_nodes(request->archive, options, &nodes, error))
        return -error->code;
    for (size_t i = 0; js_nodes_problem(nodes, i); i++)
        messages_problem(&request->messages, js_nodes_problem(nodes, i));
    nodes_write(&overview, nodes);
    js_nodes_free(nodes);
    return 0;
}

/* ---- One subject ---- */

int api_job(struct request *request, struct js_error *error)
{
    struct report_options options = {0};
    struct js_run *run = NULL;
    if (read_format(request, &options.format, error) || request_find(request, &run, error))
        return -error->code;
    int result = job_write(request->out, run, &options, &request->messages, error);
    js_run_unref(run);
    return result;
}

static int read_seconds(const struct request *request, const char *name, double *seconds,
                        struct js_error *error)
{
    const char *text = request_value(request, name);
    return !text || (text_to_double(text, seconds) && *seconds >= 0 && *seconds < 4e9)
               ? 0
               : error_set(error, EINVAL, "%s must be seconds from the job's start, not '%.100s'",
                           name, text);
}

int api_page(struct request *request, struct js_error *error)
{
    struct job_page_options options = {.peak_flops = NAN, .peak_bandwidth = NAN};
    struct js_run *run = NULL;
    struct js_summary *summary = NULL;
    double from = 0, to = INFINITY;
    if (read_seconds(request, "from", &from, error) || read_seconds(request, "to", &to, error) ||
        request_find(request, &run, error))
        return -error->code;
    bool is_detail = from > 0 || to < INFINITY;
    int result =
        (js_run_get_info(run)->pruned || is_detail ? js_run_summarize_recent
                                                   : js_run_summarize)(run, &summary, error);
    struct json json = {.out = request->out};
    json_open(&json, NULL, '{');
    if (!result)
        result = is_detail ? page_write_timeline(&json, run, summary, from, to, error)
                           : job_page_write_data(&json, run, summary, &options, error);
    json_close(&json, '}');
    js_summary_free(summary);
    js_run_unref(run);
    return result;
}

/* ---- The library's own calls ---- */

static int write_bytes(void *out, const void *data, size_t size)
{
    return fwrite(data, 1, size, out) == size ? 0 : -EIO;
}

int api_library(struct request *request, struct js_error *error)
{
    return js_archive_answer(request->archive, request->query.list.items, write_bytes, request->out,
                             error);
}
