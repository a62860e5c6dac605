/* The running jobs, the worst first. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/facts.h"
#include "render/tables/overviews.h"

static const char *const columns[] = {"job",        "user",      "nodes",      "elapsed",
                                      "cpu_now",    "cpu_usage", "memory_now", "gpu_now",
                                      "sample_age", "findings",  NULL};

struct row {
    struct cell cells[COUNT_OF(columns) - 1];
    double waste, idle_cores;
};

struct view {
    const struct js_archive *archive;
    int64_t now;
    ARRAY(struct row) rows;
    struct arena text;
};

static double latest(const struct view *view, const struct js_summary *summary, const char *name)
{
    int metric = js_archive_find_metric(view->archive, name, NULL);
    return metric < 0 ? NAN : js_summary_latest(summary, (size_t)metric);
}

static double overall(const struct view *view, const struct js_summary *summary, const char *name)
{
    int metric = js_archive_find_metric(view->archive, name, NULL);
    return metric < 0 ? NAN : js_summary_metric(summary, (size_t)metric)->value;
}

static bool take_run(void *context, struct js_run **run, struct js_summary **summary)
{
    struct view *view = context;
    if (!*summary)
        return true;
    char buffer[512];
    const struct js_run_info *info = js_run_get_info(*run);
    const struct js_quality *quality = js_summary_quality(*summary);
    const char *user = js_run_fact(*run, "user");
    const char *id = arena_strdup(&view->text, job_id(*run, buffer, sizeof buffer));
    const char *rules = arena_strdup(&view->text, job_rules(*summary, buffer, sizeof buffer));
    double cpu_now = latest(view, *summary, "cpu_usage");
    double busy_now = latest(view, *summary, job_cpu_metric(*summary)->definition->name);
    struct row row = {
        .cells = {cell_text(id), cell_text(user ? arena_strdup(&view->text, user) : NULL),
                  cell_count(quality->n_nodes), cell_duration(info->end - info->start),
                  cell_quantity(cpu_now, "ratio"),
                  cell_quantity(overall(view, *summary, "cpu_usage"), "ratio"),
                  cell_quantity(latest(view, *summary, "memory_peak"), "B"),
                  cell_quantity(latest(view, *summary, "gpu_usage"), "ratio"),
                  info->n_hosts ? cell_duration(view->now > info->end ? view->now - info->end : 0)
                                : cell_text(NULL),
                  cell_text(rules)},
        .waste = fmax(job_waste(*summary).core_hours, 0),
        .idle_cores = isnan(busy_now) ? 0 : (1 - busy_now) * (double)quality->n_cores};
    return id && rules && ARRAY_PUSH(view->rows, row);
}

static int worst_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->waste != b->waste)
        return ORDER(b->waste, a->waste);
    return a->idle_cores != b->idle_cores ? ORDER(b->idle_cores, a->idle_cores)
                                          : strverscmp(a->cells->text, b->cells->text);
}

/* The terminal's modes are left alone, so that there is nothing to undo however it is ended. */
int top_write(struct overview *overview, const struct js_archive *archive, struct js_list *list,
              const struct top_options *options, struct js_error *error)
{
    struct view view = {.archive = archive, .now = options->now};
    int result = overview_each_run(overview, list, js_run_summarize_recent, take_run, &view, error);
    ARRAY_SORT(view.rows, worst_first);
    if ((!result && !overview->n_unread) || view.rows.count) {
        if (overview->format == FORMAT_TEXT)
            fprintf(overview->out, "%s%s  jobs running: %zu%s\n\n",
                    options->redraws ? "\033[H\033[2J" : "", spell_time(view.now).text,
                    view.rows.count, options->redraws ? "  (Ctrl-C ends)" : "");
        struct table table = table_start(overview->out, overview->format, columns);
        for (size_t i = 0; i < view.rows.count && i < options->most_rows; i++)
            table_add(&table, view.rows.items[i].cells);
        table_finish(&table);
    }
    free(view.rows.items);
    arena_free(&view.text);
    return result;
}
