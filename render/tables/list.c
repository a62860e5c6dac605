/* A row for each job, with the metrics that the jobs were chosen or sorted by. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "render/job/report.h"
#include "render/tables/overviews.h"

enum {
    MOST_HOSTS_IN_TEXT = 3
};

static bool has_word(const char *text, const char *word)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    for (size_t length; *text; text += length ? length : 1)
        if ((length = strspn(text, letters)) == strlen(word) && !strncasecmp(text, word, length))
            return true;
    return false;
}

static bool any_has_word(const char *const *texts, const char *word)
{
    while (*texts && !has_word(*texts, word))
        texts++;
    return *texts;
}

struct list_metrics list_metrics_named(const struct js_archive *archive,
                                       const char *const *conditions, const char *const *sort_keys)
{
    struct list_metrics metrics = {.has_application = any_has_word(conditions, "application") ||
                                                      any_has_word(sort_keys, "application")};
    const struct js_metric_definition *metric;
    for (size_t i = 0;
         metrics.count < LIST_MOST_METRICS && (metric = js_archive_metric(archive, i)); i++) {
        if (any_has_word(conditions, metric->name) || any_has_word(sort_keys, metric->name)) {
            metrics.names[metrics.count] = metric->name;
            metrics.indexes[metrics.count++] = i;
        }
    }
    return metrics;
}

/* In the order of add_row's cells. */
static void name_columns(const char **column, const struct list_metrics *metrics, bool for_people)
{
    const char *const after_facts[] = {
        "state", "start", "end", "elapsed", "nodes", for_people ? "node_list" : "hosts", "name"};
    *column++ = "job";
    *column++ = "run";
    for (size_t i = 0; fact_at(FACTS_LIST, i); i++)
        *column++ = fact_at(FACTS_LIST, i)->name;
    for (size_t i = 0; i < COUNT_OF(after_facts); i++)
        *column++ = after_facts[i];
    if (metrics->has_application)
        *column++ = "application";
    for (size_t i = 0; i < metrics->count; i++)
        *column++ = metrics->names[i];
    *column = NULL;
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
    if (!info->running && fact_count(run, "elapsed", &seconds) && seconds < INT64_MAX / 1000000000)
        return cell_duration((int64_t)seconds * 1000000000);
    return info->start ? cell_duration(info->end - info->start) : cell_text(NULL);
}

static bool add_row(struct table *table, const struct list_metrics *metrics,
                    const struct js_run *run, const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    bool for_people = table->format == FORMAT_TEXT;
    char *hosts = job_host_list(run, for_people ? MOST_HOSTS_IN_TEXT : SIZE_MAX);
    if (!hosts)
        return false;
    const char *state = js_run_fact(run, "state");
    uint64_t nodes = info->n_hosts;
    bool has_nodes = fact_count(run, "nodes", &nodes) || nodes;
    struct cell cells[TABLE_MAX_COLUMNS], *cell = cells;
    *cell++ = cell_text(info->job);
    *cell++ = cell_count(info->number);
    for (size_t i = 0; fact_at(FACTS_LIST, i); i++)
        *cell++ = cell_text(js_run_fact(run, fact_at(FACTS_LIST, i)->name));
    *cell++ = cell_text(!state && info->running ? "RUNNING" : state);
    *cell++ = info->start ? cell_time(info->start) : cell_text(NULL);
    *cell++ =
        info->start && !(info->running && for_people) ? cell_time(info->end) : cell_text(NULL);
    *cell++ = elapsed_cell(run);
    *cell++ = has_nodes ? cell_count(nodes) : cell_text(NULL);
    *cell++ = cell_text(!info->n_hosts && for_people ? "(no samples)" : hosts);
    *cell++ = cell_text(js_run_fact(run, "name"));
    if (metrics->has_application)
        *cell++ = cell_text(job_fact(run, summary, "application"));
    struct spelt marked[LIST_MOST_METRICS];
    for (size_t i = 0; i < metrics->count; i++)
        *cell++ = metric_cell(summary, metrics->indexes[i], for_people ? &marked[i] : NULL);
    table_add(table, cells);
    free(hosts);
    return true;
}

static void write_object(FILE *out, const struct list_metrics *metrics, const struct js_run *run,
                         const struct js_summary *summary)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    job_json_heading(&json, run, summary);
    if (summary) {
        json_open(&json, "metrics", '{');
        for (size_t i = 0; i < metrics->count; i++)
            job_json_metric(&json, js_summary_metric(summary, metrics->indexes[i]));
        json_close(&json, '}');
    }
    json_close(&json, '}');
}

int list_write(const struct overview *overview, struct js_list *list,
               const struct list_metrics *metrics, struct js_error *error)
{
    const char *columns[TABLE_MAX_COLUMNS + 1];
    name_columns(columns, metrics, overview->format == FORMAT_TEXT);
    struct table table = table_start(overview->out, overview->format, columns);
    struct js_run *run;
    int result = 0;
    while (result >= 0 && (result = js_list_next(list, &run, error)) > 0) {
        struct js_summary *summary = NULL;
        result = metrics->count || metrics->has_application
                     ? js_run_summarize_briefly(run, &summary, error)
                     : 0;
        if (result < 0 && result != -EREMOTEIO) {
            messages_warn(overview->messages, "job %s could not be read: %s",
                          js_run_get_info(run)->job, error->message);
            result = 0;
        }
        if (result >= 0 && overview->format == FORMAT_JSON)
            write_object(overview->out, metrics, run, summary);
        else if (result >= 0 && !add_row(&table, metrics, run, summary))
            result = error_no_memory(error);
        js_summary_free(summary);
        js_run_unref(run);
    }
    table_finish(&table);
    return result;
}
