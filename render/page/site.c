/* The rows of the job table, and a site's front page. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/facts.h"
#include "render/job/words.h"
#include "render/page/page.h"
#include "render/plot/columns.h"

enum {
    PLOT_COLUMNS = 24
};

static void write_row_metric(struct json *json, const struct js_metric *metric)
{
    if (metric->reason)
        return;
    json_open(json, metric->definition->name, '{');
    json_number(json, "value", metric->value);
    if (metric->bound)
        json_text(json, "bound", spell_bound(metric->bound));
    json_close(json, '}');
}

static void write_row_metrics(struct json *json, const struct js_summary *summary)
{
    static const char *const shown[] = {"cpu_usage", "gpu_usage", "memory_usage", "memory_peak",
                                        "flops"};
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        write_row_metric(json, job_metric(summary, shown[i]));
    if (job_cpu_metric(summary) != job_metric(summary, "cpu_usage"))
        write_row_metric(json, job_cpu_metric(summary));
}

/* NaN if the scheduler gave none. */
static double fact_number(const struct js_run *run, const char *name)
{
    double value;
    return js_run_fact(run, name) && text_to_double(js_run_fact(run, name), &value) ? value : NAN;
}

static double first_known(double one, double other)
{
    return isnan(one) ? other : one;
}

struct holding {
    double core_hours, gpu_hours;
};

/* The sizes are those that `list` chooses by, and the hours those that `usage` adds up. */
static struct holding write_row_sizes(struct json *json, const struct js_run *run,
                                      const struct js_summary *summary)
{
    const struct js_quality none = {0}, *quality = summary ? js_summary_quality(summary) : &none;
    const struct js_run_info *info = js_run_get_info(run);
    double span = info->start ? (double)(info->end - info->start) / 1e9 : NAN;
    double elapsed = info->running ? span : first_known(fact_number(run, "elapsed"), span);
    double seconds = quality->elapsed ? (double)quality->elapsed / 1e9 : elapsed;
    double sampled_cores = quality->n_cores ? (double)quality->n_cores : NAN;
    double cores = first_known(fact_number(run, "cores"), sampled_cores);
    double resized = fact_number(run, "cpu_seconds");
    struct holding held = {first_known(resized, cores * seconds) / 3600,
                           summary ? js_summary_gpu_seconds(summary) / 3600 : NAN};
    json_number(json, "elapsed", elapsed);
    json_number(
        json, "nodes",
        first_known(fact_number(run, "nodes"), info->n_hosts ? (double)info->n_hosts : NAN));
    json_number(json, "cores", cores);
    json_number(json, "core_hours", held.core_hours);
    json_number(json, "gpu_hours", held.gpu_hours);
    json_number(json, "measured_core_hours", fmin(resized, sampled_cores * seconds) / 3600);
    return held;
}

static void write_row_finding(struct json *json, const struct js_finding *finding,
                              struct holding held)
{
    json_open(json, NULL, '{');
    json_text(json, "rule", finding->rule);
    json_number(json, "share",
                fmax(finding->core_hours / held.core_hours, finding->gpu_hours / held.gpu_hours));
    json_text(json, "message", finding->message);
    if (finding->follows) {
        json_text(json, "follows", finding->follows);
    } else {
        json_text(json, "advice", finding->advice);
        json_number(json, "core_hours", finding->core_hours);
        json_number(json, "gpu_hours", finding->gpu_hours);
    }
    if (finding->host)
        json_text(json, "host", finding->host);
    if (finding->time)
        json_time(json, "time", finding->time);
    json_close(json, '}');
}

void table_write_plot(struct json *json, const char *key, const struct js_summary *summary)
{
    const struct js_history *history = summary ? js_summary_history(summary) : NULL;
    struct line line = {0};
    if (history) {
        line.times = js_history_times(history, &line.n_times);
        line.values = js_history_values(
            history, job_metric_index(summary, job_cpu_metric(summary)->definition->name));
    }
    if (!line.values || line.n_times < 3) {
        json_text(json, key, NULL);
        return;
    }
    int64_t edges[PLOT_COLUMNS + 1], length = line.times[line.n_times - 1] - line.times[0];
    double cells[PLOT_COLUMNS];
    for (int i = 0; i <= PLOT_COLUMNS; i++)
        edges[i] = line.times[0] + length / PLOT_COLUMNS * i;
    columns_fill(&(struct columns){PLOT_COLUMNS, edges}, &line, cells);
    json_open(json, key, '[');
    for (size_t i = 0; i < PLOT_COLUMNS; i++)
        json_number(json, NULL, round(100 * cells[i]));
    json_close(json, ']');
}

void table_write_row(struct json *json, const struct js_run *run, const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    json_text(json, "job", info->job);
    if (info->n_runs > 1)
        json_count(json, "run", info->number);
    json_time(json, "start", info->start);
    json_time(json, "end", info->end);
    json_bool(json, "running", info->running);
    facts_write_json(json, run, FACTS_SITE);
    char *hosts = job_host_list(run, SIZE_MAX);
    json_text(json, "hosts", hosts);
    free(hosts);
    struct holding held = write_row_sizes(json, run, summary);
    if (!summary)
        return;
    json_count(json, "nodes_with_data", js_summary_quality(summary)->n_hosts_with_data);
    struct phrases notices = job_notices(run, summary);
    if (notices.count)
        json_text(json, "notice", notices.text[0]);
    write_row_metrics(json, summary);
    json_open(json, "findings", '[');
    for (size_t i = 0; js_summary_finding(summary, i); i++)
        write_row_finding(json, js_summary_finding(summary, i), held);
    json_close(json, ']');
    double nothing = js_summary_quality(summary)->n_hosts_with_data ? 0 : NAN;
    json_number(json, "at_stake", first_known(job_waste(summary).core_hours, nothing));
    json_number(json, "gpus_at_stake", job_waste(summary).gpu_hours);
}

void table_write_rules(struct json *json, const struct js_archive *archive)
{
    const struct js_rule *rule;
    json_open(json, "rules", '{');
    for (size_t i = 0; (rule = js_archive_rule(archive, i)); i++)
        json_text(json, rule->name, rule->resources);
    json_close(json, '}');
}

void site_write_row(struct json *json, const struct js_run *run, const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    json_open(json, NULL, '{');
    table_write_row(json, run, summary);
    table_write_plot(json, "plot", summary);
    if (summary)
        json_text(json, "page", info->pruned ? NULL : page_name(info).text);
    json_close(json, '}');
}

void site_write_index(FILE *out, const struct js_archive *archive, const char *const *filters,
                      const char *rows)
{
    struct json json = page_begin(out, "Jobs");
    table_write_rules(&json, archive);
    json_open(&json, "filters", '{');
    for (; *filters; filters += 2)
        json_text(&json, filters[0], filters[1]);
    json_close(&json, '}');
    json_open(&json, "runs", '[');
    fputs(rows, out);
    json_close(&json, ']');
    page_end(&json, PAGE_SITE);
}
