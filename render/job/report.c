#include "render/job/report.h"

#include "base/array.h"
#include "base/error.h"
#include "render/format/spell.h"
#include "render/job/array.h"

static void report_csv(FILE *out, const struct js_run *run, const struct js_summary *summary,
                       bool first)
{
    static const char *const columns[] = {"job",   "run",   "metric", "value", "unit",
                                          "bound", "hosts", "note",   NULL};
    const struct js_run_info *info = js_run_get_info(run);
    struct table table = table_start(out, FORMAT_CSV, columns);
    table.has_started = !first;
    const struct js_metric *metric;
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++)
        table_add(&table, (struct cell[]){
                              cell_text(info->job), cell_count(info->number),
                              cell_text(metric->definition->name), cell_number(metric->value),
                              cell_text(metric->definition->unit),
                              cell_text(spell_bound(metric->bound)), cell_count(metric->n_hosts),
                              cell_text(metric->reason ? metric->reason : metric->note)});
    if (info->subject == JS_SUBJECT_ARRAY)
        array_csv(&table, run, summary);
    table_finish(&table);
}

static void write_array_of(FILE *out, struct js_archive *archive, const struct js_run *task,
                           const struct messages *messages)
{
    struct js_run *array = NULL;
    struct js_summary *summary = NULL;
    struct js_error error;
    if (task_find_array(archive, task, &array, &summary, &error) < 0)
        messages_warn(messages, "the array of job %s cannot be read: %s",
                      js_run_get_info(task)->job, error.message);
    else
        job_write_array_text(out, array, summary);
    js_summary_free(summary);
    js_run_unref(array);
}

int job_summarize_alone(struct js_run *run, const char *format, struct js_summary **summary,
                        const struct messages *messages, struct js_error *error)
{
    static const char *const used[] = {"cpu_usage", "memory_peak"};
    const struct js_run_info *info = js_run_get_info(run);
    if (info->subject != JS_SUBJECT_JOB)
        return error_set(error, EINVAL, "the format %s is for one job or one task, and not for %s",
                         format, info->job);
    int result = js_run_summarize_briefly(run, summary, error);
    for (size_t i = 0; result >= 0 && js_summary_problem(*summary, i); i++)
        messages_problem(messages, js_summary_problem(*summary, i));
    for (size_t i = 0; result >= 0 && i < COUNT_OF(used); i++) {
        const struct js_metric *metric = job_metric(*summary, used[i]);
        if (!metric->reason && metric->bound != JS_EXACT && metric->note)
            messages_warn(messages, "job %s's %s is not exact: %s", info->job, used[i],
                          metric->note);
    }
    return result;
}

int job_write(FILE *out, struct js_run *run, const struct report_options *options,
              const struct messages *messages, struct js_error *error)
{
    struct js_summary *summary;
    bool pruned = js_run_get_info(run)->pruned;
    int result = (pruned ? js_run_summarize_briefly : js_run_summarize)(run, &summary, error);
    if (result < 0)
        return result;
    struct js_comparison *comparison = NULL;
    if (options->format != FORMAT_CSV && (result = js_run_compare(run, &comparison, error)) < 0) {
        js_summary_free(summary);
        return result;
    }
    for (size_t i = 0; js_summary_problem(summary, i); i++)
        messages_problem(messages, js_summary_problem(summary, i));
    if (js_run_get_info(run)->lost)
        messages_warn(messages, "job %s's files are gone, though no pruning is recorded",
                      js_run_get_info(run)->job);
    if (options->wait_ran_out && options->format != FORMAT_TEXT)
        messages_warn(messages, "job %s's data ends early: the wait for its last samples ran out",
                      js_run_get_info(run)->job);
    if (options->format == FORMAT_JSON) {
        struct json json = {.out = out};
        json_open(&json, NULL, '{');
        job_json_heading(&json, run, summary);
        job_json_summary(&json, run, summary);
        job_json_comparison(&json, comparison);
        if (options->cost)
            command_cost_write_json(&json, options->cost);
        json_close(&json, '}');
    } else if (options->format == FORMAT_CSV) {
        if (pruned)
            messages_warn(messages, "job %s's samples were pruned; this is its stored summary",
                          js_run_get_info(run)->job);
        report_csv(out, run, summary, !options->follows_another);
    } else {
        fputs(options->follows_another ? "\n" : "", out);
        job_write_text(out, run, summary, comparison, options);
        if (options->with_array_from && job_is_task(run))
            write_array_of(out, options->with_array_from, run, messages);
        if (options->cost)
            command_cost_write_text(out, options->cost);
    }
    js_comparison_free(comparison);
    js_summary_free(summary);
    return 0;
}
