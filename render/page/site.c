/* A site's front page: a table of jobs. */
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/facts.h"
#include "render/job/words.h"
#include "render/page/page.h"

enum {
    MOST_HOSTS_SEARCHED = 32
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
    static const char *const shown[] = {"cpu_usage", "gpu_usage", "memory_peak", "flops"};
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        write_row_metric(json, job_metric(summary, shown[i]));
    if (job_cpu_metric(summary) != job_metric(summary, "cpu_usage"))
        write_row_metric(json, job_cpu_metric(summary));
}

static void write_row_findings(struct json *json, const struct js_summary *summary)
{
    const struct js_finding *finding;
    size_t n_causes = 0;
    json_open(json, "findings", '[');
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++) {
        json_text(json, NULL, finding->rule);
        n_causes += !finding->follows;
    }
    json_close(json, ']');
    json_count(json, "causes", n_causes);
    json_number(json, "at_stake", job_waste(summary).core_hours);
    json_number(json, "gpus_at_stake", job_waste(summary).gpu_hours);
}

void site_write_row(struct json *json, const struct js_run *run, const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    json_open(json, NULL, '{');
    json_text(json, "job", info->job);
    if (info->n_runs > 1)
        json_count(json, "run", info->number);
    json_time(json, "start", info->start);
    json_time(json, "end", info->end);
    json_bool(json, "running", info->running);
    facts_write_json(json, run, FACTS_SITE);
    char *hosts = job_host_list(run, MOST_HOSTS_SEARCHED);
    json_text(json, "hosts", hosts);
    free(hosts);
    if (summary) {
        json_text(json, "page", info->pruned ? NULL : page_name(info).text);
        json_count(json, "nodes", js_summary_quality(summary)->n_nodes);
        json_count(json, "nodes_with_data", js_summary_quality(summary)->n_hosts_with_data);
        struct phrases notices = job_notices(run, summary);
        if (notices.count)
            json_text(json, "notice", notices.text[0]);
        write_row_metrics(json, summary);
        write_row_findings(json, summary);
    }
    json_close(json, '}');
}

void site_write_index(FILE *out, const char *const *filters, const char *rows)
{
    struct json json = page_begin(out, "Jobs");
    json_open(&json, "filters", '{');
    for (; *filters; filters += 2)
        json_text(&json, filters[0], filters[1]);
    json_close(&json, '}');
    json_open(&json, "runs", '[');
    fputs(rows, out);
    json_close(&json, ']');
    page_end(&json, PAGE_SITE);
}
