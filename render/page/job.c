/* What a job's page says in words and figures, and a job's row in a site. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/report.h"
#include "render/page/page.h"

enum {
    MOST_MARKS = 500,
    MOST_PROBLEMS = 200,
    MOST_HOSTS_SEARCHED = 32
};

struct shared_mark {
    const struct js_mark *mark;
    const char *latest_host;
    size_t n_hosts;
};

static bool repeats(const struct shared_mark *kept, const struct js_mark *mark)
{
    const int64_t slack = 5000000000;
    return llabs(kept->mark->time - mark->time) <= slack &&
           text_equal(kept->mark->text, mark->text) && !text_equal(kept->latest_host, mark->host);
}

/* A mark that many hosts made together is shown once. */
static void write_marks(struct json *json, const struct js_summary *summary)
{
    struct shared_mark kept[MOST_MARKS];
    size_t count = 0, n_left_out = 0;
    const struct js_mark *mark;
    for (size_t i = 0; (mark = js_summary_mark(summary, i)); i++) {
        size_t same = 0;
        while (same < count && !repeats(&kept[same], mark))
            same++;
        if (same == MOST_MARKS) {
            n_left_out++;
            continue;
        }
        if (same == count)
            kept[count++] = (struct shared_mark){.mark = mark};
        kept[same].latest_host = mark->host;
        kept[same].n_hosts++;
    }
    json_count(json, "marks_left_out", n_left_out);
    json_open(json, "marks", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_time(json, "time", kept[i].mark->time);
        json_text(json, "host", kept[i].mark->host);
        json_count(json, "hosts", kept[i].n_hosts);
        json_text(json, "kind", kept[i].mark->kind);
        json_text(json, "text", kept[i].mark->text);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_definitions(struct json *json, const struct js_summary *summary)
{
    const struct js_metric *metric;
    json_open(json, "definitions", '{');
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++) {
        const struct js_metric_definition *definition = metric->definition;
        json_open(json, definition->name, '{');
        json_text(json, "label", definition->label);
        json_text(json, "unit", definition->unit);
        json_text(json, "about", definition->about);
        json_text(json, "caveat", definition->caveat);
        json_close(json, '}');
    }
    json_close(json, '}');
}

/* Only where the scheduler gave a number. */
static void write_numeric_fact(struct json *json, const struct js_run *run, const char *name)
{
    double value;
    if (js_run_fact(run, name) && text_to_double(js_run_fact(run, name), &value))
        json_number(json, name, value);
}

int job_page_write(FILE *out, struct js_run *run, const struct js_summary *summary,
                   const struct job_page_options *options, struct js_error *error)
{
    static const char *const requests[] = {"nodes",      "cores",          "gpu_count",
                                           "time_limit", "memory_request", "elapsed"};
    char title[256];
    snprintf(title, sizeof title, "Job %s", js_run_get_info(run)->job);
    struct json json = page_begin(out, title);
    run_report_json_identity(&json, run);
    run_report_json_figures(&json, run, summary, MOST_PROBLEMS);
    size_t n_problems = 0;
    while (js_summary_problem(summary, n_problems))
        n_problems++;
    json_count(&json, "problems", n_problems);
    json_open(&json, "scheduler", '{');
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        write_numeric_fact(&json, run, requests[i]);
    json_close(&json, '}');
    write_definitions(&json, summary);
    write_marks(&json, summary);
    json_number(&json, "peak_flops", options->peak_flops);
    json_number(&json, "peak_bandwidth", options->peak_bandwidth);
    json_bool(&json, "in_site", options->in_site);
    int result = page_write_timeline(&json, run, summary, error);
    if (!result)
        page_end(&json, PAGE_JOB);
    return result;
}

static void write_row_metrics(struct json *json, const struct js_summary *summary)
{
    static const char *const shown[] = {"cpu_usage", "gpu_usage", "memory_peak", "flops"};
    const struct js_metric *metric;
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++) {
        for (size_t j = 0; j < COUNT_OF(shown); j++) {
            if (metric->reason || !text_equal(metric->definition->name, shown[j]))
                continue;
            json_open(json, shown[j], '{');
            json_number(json, "value", metric->value);
            if (metric->bound)
                json_text(json, "bound", spell_bound(metric->bound));
            json_close(json, '}');
        }
    }
}

static void write_row_findings(struct json *json, const struct js_summary *summary)
{
    const struct js_finding *finding;
    double at_stake = NAN; /* the largest, since findings may overlap */
    json_open(json, "findings", '[');
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++) {
        json_text(json, NULL, finding->rule);
        at_stake = fmax(at_stake, finding->core_hours);
    }
    json_close(json, ']');
    json_number(json, "at_stake", at_stake);
}

void site_write_row(struct json *json, const struct js_run *run, const struct js_summary *summary)
{
    static const char *const facts[] = {"user", "account", "name", "state", "partition"};
    const struct js_run_info *info = js_run_get_info(run);
    json_open(json, NULL, '{');
    json_text(json, "job", info->job);
    if (info->n_runs > 1)
        json_count(json, "run", info->number);
    json_time(json, "start", info->start);
    json_time(json, "end", info->end);
    json_bool(json, "running", info->running);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (js_run_fact(run, facts[i]))
            json_text(json, facts[i], js_run_fact(run, facts[i]));
    char *hosts = run_host_list(run, MOST_HOSTS_SEARCHED);
    json_text(json, "hosts", hosts);
    free(hosts);
    if (summary) {
        json_text(json, "page", info->pruned ? NULL : page_name(info).text);
        json_count(json, "nodes", js_summary_quality(summary)->n_nodes);
        json_count(json, "nodes_with_data", js_summary_quality(summary)->n_hosts_with_data);
        write_row_metrics(json, summary);
        write_row_findings(json, summary);
    }
    json_close(json, '}');
}
