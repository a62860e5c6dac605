#include "render/job/report.h"

#include <stdlib.h>

#include "base/memory_stream.h"
#include "render/format/spell.h"

char *run_host_list(const struct js_run *run, size_t most)
{
    char *list = NULL;
    size_t size, n_hosts = js_run_get_info(run)->n_hosts;
    FILE *out = memory_stream_open(&list, &size);
    if (!out)
        return NULL;
    for (size_t i = 0; i < n_hosts && i < most; i++)
        fprintf(out, "%s%s", i ? "," : "", js_run_host(run, i)->name);
    if (n_hosts > most)
        fprintf(out, " and %zu more", n_hosts - most);
    if (fclose(out) == 0)
        return list;
    free(list);
    return NULL;
}

static void report_csv(FILE *out, const struct js_run *run, const struct js_summary *summary,
                       bool first)
{
    static const char *const columns[] = {"job",   "run",   "metric", "value", "unit",
                                          "bound", "hosts", "note",   NULL};
    const struct js_run_info *info = js_run_get_info(run);
    struct table table = table_start(out, FORMAT_CSV, columns);
    table.flowing = !first;
    const struct js_metric *metric;
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++)
        table_add(&table, (struct cell[]){
                              cell_text(info->job), cell_count(info->number),
                              cell_text(metric->definition->name), cell_number(metric->value),
                              cell_text(metric->definition->unit),
                              cell_text(spell_bound(metric->bound)), cell_count(metric->n_hosts),
                              cell_text(metric->reason ? metric->reason : metric->note)});
    table_finish(&table);
}

int run_report(FILE *out, enum format format, struct js_run *run, bool first)
{
    struct js_summary *summary;
    struct js_error error;
    bool pruned = js_run_get_info(run)->pruned;
    if ((pruned ? js_run_summarize_briefly : js_run_summarize)(run, &summary, &error) < 0)
        return cli_fail("%s", error.message);
    for (size_t i = 0; js_summary_problem(summary, i); i++)
        cli_warn_problem(js_summary_problem(summary, i));
    if (js_run_get_info(run)->lost)
        cli_warn("job %s's files are gone, though no pruning is recorded",
                 js_run_get_info(run)->job);
    if (format == FORMAT_JSON) {
        struct json json = {.out = out};
        json_open(&json, NULL, '{');
        run_report_json_identity(&json, run);
        run_report_json_summary(&json, run, summary);
        json_close(&json, '}');
    } else if (format == FORMAT_CSV) {
        if (pruned)
            cli_warn("job %s's samples were pruned; this is its stored summary",
                     js_run_get_info(run)->job);
        report_csv(out, run, summary, first);
    } else {
        fputs(first ? "" : "\n", out);
        run_report_text(out, run, summary);
    }
    js_summary_free(summary);
    return EXIT_SUCCESS;
}
