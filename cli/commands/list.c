#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/list_options.h"
#include "render/job/report.h"

enum {
    MOST_HOSTS_IN_TEXT = 3,
    MOST_METRICS = 16
};

static const char *const run_columns[] = {"job",       "run",   "user",  "account",
                                          "partition", "state", "start", "end",
                                          "elapsed",   "nodes", "hosts", "name"};

/* The metrics that the runs were chosen or sorted by are shown with them. */
struct layout {
    const char *columns[COUNT_OF(run_columns) + MOST_METRICS + 1];
    size_t metrics[MOST_METRICS], n_metrics;
};

static bool has_word(const char *text, const char *word)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    for (size_t length; *text; text += length ? length : 1)
        if ((length = strspn(text, letters)) == strlen(word) && !strncasecmp(text, word, length))
            return true;
    return false;
}

static bool option_names(const struct invocation *invocation, const char *option, const char *name)
{
    for (size_t n = 0; cli_option_at(invocation, option, n); n++)
        if (has_word(cli_option_at(invocation, option, n), name))
            return true;
    return false;
}

static struct layout lay_out(const struct invocation *invocation, const struct js_archive *archive)
{
    struct layout layout = {0};
    const struct js_metric_definition *metric;
    memcpy(layout.columns, run_columns, sizeof run_columns);
    for (size_t i = 0; (metric = js_archive_metric(archive, i)); i++) {
        if (layout.n_metrics < MOST_METRICS && (option_names(invocation, "where", metric->name) ||
                                                option_names(invocation, "sort", metric->name))) {
            layout.columns[COUNT_OF(run_columns) + layout.n_metrics] = metric->name;
            layout.metrics[layout.n_metrics++] = i;
        }
    }
    return layout;
}

/* For people, `marked` is where a figure that is not exact is spelt. */
static struct cell metric_cell(const struct js_summary *summary, size_t index, struct spelt *marked)
{
    static const char *const marks[] = {
        [JS_LOWER_BOUND] = ">=", [JS_UPPER_BOUND] = "<=", [JS_ESTIMATE] = "~"};
    const struct js_metric *metric = summary ? js_summary_metric(summary, index) : NULL;
    if (!metric)
        return cell_number(NAN);
    if (!marked || !metric->bound || isnan(metric->value))
        return cell_quantity(metric->value, metric->definition->unit);
    snprintf(marked->text, sizeof marked->text, "%s %.90s", marks[metric->bound],
             spell_quantity(metric->value, metric->definition->unit).text);
    return cell_text(marked->text);
}

static struct cell elapsed_cell(const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    uint64_t seconds;
    if (!info->running && cli_count_fact(run, "elapsed", &seconds) &&
        seconds < INT64_MAX / 1000000000)
        return cell_duration((int64_t)seconds * 1000000000);
    return info->start ? cell_duration(info->end - info->start) : cell_text(NULL);
}

static int add_row(struct table *table, const struct layout *layout, const struct js_run *run,
                   const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    bool for_people = table->format == FORMAT_TEXT;
    char *hosts = run_host_list(run, for_people ? MOST_HOSTS_IN_TEXT : SIZE_MAX);
    if (!hosts)
        return cli_fail("out of memory");
    const char *state = js_run_fact(run, "state");
    uint64_t nodes = info->n_hosts;
    bool has_nodes = cli_count_fact(run, "nodes", &nodes) || nodes;
    struct cell cells[COUNT_OF(layout->columns)] = {
        cell_text(info->job),
        cell_count(info->number),
        cell_text(js_run_fact(run, "user")),
        cell_text(js_run_fact(run, "account")),
        cell_text(js_run_fact(run, "partition")),
        cell_text(!state && info->running ? "RUNNING" : state),
        info->start ? cell_time(info->start) : cell_text(NULL),
        info->start ? cell_time(info->end) : cell_text(NULL),
        elapsed_cell(run),
        has_nodes ? cell_count(nodes) : cell_text(NULL),
        cell_text(!info->n_hosts && for_people ? "(no samples)" : hosts),
        cell_text(js_run_fact(run, "name"))};
    struct spelt marked[MOST_METRICS];
    for (size_t i = 0; i < layout->n_metrics; i++)
        cells[COUNT_OF(run_columns) + i] =
            metric_cell(summary, layout->metrics[i], for_people ? &marked[i] : NULL);
    table_add(table, cells);
    free(hosts);
    return 0;
}

static void print_object(const struct layout *layout, const struct js_run *run,
                         const struct js_summary *summary)
{
    struct json json = {.out = stdout};
    json_open(&json, NULL, '{');
    run_report_json_identity(&json, run);
    if (summary) {
        json_open(&json, "metrics", '{');
        for (size_t i = 0; i < layout->n_metrics; i++)
            run_report_json_metric(&json, js_summary_metric(summary, layout->metrics[i]));
        json_close(&json, '}');
    }
    json_close(&json, '}');
}

static int print_runs(struct js_list *list, const struct layout *layout, enum format format)
{
    struct table table = table_start(stdout, format, layout->columns);
    struct js_error error;
    struct js_run *run;
    int result, status = 0;
    while (!status && (result = js_list_next(list, &run, &error)) != 0) {
        if (result < 0) {
            status = cli_fail("%s", error.message);
            break;
        }
        struct js_summary *summary = NULL;
        result = layout->n_metrics ? js_run_summarize_briefly(run, &summary, &error) : 0;
        if (result == -EREMOTEIO) {
            js_run_unref(run);
            status = cli_fail("%s", error.message);
            break;
        }
        if (result < 0)
            cli_warn("%s", error.message);
        if (format == FORMAT_JSON)
            print_object(layout, run, summary);
        else
            status = add_row(&table, layout, run, summary);
        js_summary_free(summary);
        js_run_unref(run);
    }
    table_finish(&table);
    return status;
}

static int list_runs(const struct invocation *invocation)
{
    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    struct js_list *list = NULL;
    struct layout layout = lay_out(invocation, archive);
    status = cli_list_runs(
        invocation, archive,
        (const char *const[]){"summaries", layout.n_metrics ? "brief" : NULL, NULL}, &list);
    if (!status)
        status = print_runs(list, &layout, invocation->format);
    js_list_free(list);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {LIST_FILTER_OPTIONS, LIST_ORDER_OPTIONS, {0}};

const struct command list_command = {
    .name = "list",
    .arguments = "",
    .summary = "List jobs, filtered and sorted",
    .example = "jobstats list --since yesterday --where 'cpu_usage < 0.2 and nodes > 4'",
    .page = "finding-jobs.md",
    .options = options,
    .run = list_runs,
};
