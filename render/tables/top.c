/* The running jobs, the worst first. */
#include <math.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/names.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/facts.h"
#include "render/tables/overviews.h"

enum {
    MOST_HOSTS_IN_TEXT = 1
};

static const char *const columns[] = {
    "job",     "user",       "nodes",    "elapsed", "cpu_now", "cpu_usage", "memory_now",
    "gpu_now", "sample_age", "findings", "state",   "hosts",   NULL};

/* Where the columns go in text, which keeps the widest for last. */
static const unsigned char text_order[COUNT_OF(columns) - 1] = {0, 1, 10, 2, 11, 3,
                                                                4, 5, 6,  7, 8,  9};

struct totals {
    struct names hosts;
    size_t n_cpus, n_flagged;
    double measured_cpus, busy_cpus; /* of the jobs whose use is known */
    double measured_gpus, busy_gpus;
};

struct row {
    struct cell cells[COUNT_OF(columns) - 1];
    double waste, idle_cores;
};

struct view {
    const struct js_archive *archive;
    int64_t now;
    bool is_text;
    struct totals totals;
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

static int add_host(void *context, const char *host, struct js_error *error)
{
    return names_add(context, host) < 0 ? error_no_memory(error) : 0;
}

static bool add_to_totals(struct view *view, const struct js_run *run,
                          const struct js_summary *summary)
{
    struct totals *totals = &view->totals;
    size_t n_cpus = js_summary_quality(summary)->n_cores;
    uint64_t allocated = 0, n_gpus = 0;
    double cpu = latest(view, summary, "cpu_usage"), gpu = latest(view, summary, "gpu_usage");
    totals->n_cpus += fact_count(run, "cores", &allocated) ? allocated : n_cpus;
    totals->n_flagged += js_summary_finding(summary, 0) != NULL;
    if (!isnan(cpu)) {
        totals->measured_cpus += (double)n_cpus;
        totals->busy_cpus += cpu * (double)n_cpus;
    }
    if (!isnan(gpu) && fact_count(run, "gpu_count", &n_gpus)) {
        totals->measured_gpus += (double)n_gpus;
        totals->busy_gpus += gpu * (double)n_gpus;
    }
    const char *list = js_run_fact(run, "node_list");
    if (list && hostlist_count(list, NULL) > (ssize_t)js_run_get_info(run)->n_hosts)
        return hostlist_expand(list, add_host, &totals->hosts, NULL) == 0;
    for (size_t i = 0; js_run_host(run, i); i++)
        if (names_add(&totals->hosts, js_run_host(run, i)->name) < 0)
            return false;
    return true;
}

static void print_totals(FILE *out, const struct view *view)
{
    const struct totals *totals = &view->totals;
    size_t n_jobs = view->rows.count, n_hosts = totals->hosts.list.count;
    fprintf(out, "\ntotal: %zu job%s on %zu node%s, %zu with findings", n_jobs, plural(n_jobs),
            n_hosts, plural(n_hosts), totals->n_flagged);
    if (totals->n_cpus)
        fprintf(out, "; %zu CPU%s", totals->n_cpus, plural(totals->n_cpus));
    if (totals->measured_cpus > 0)
        fprintf(out, ", %.0f%% busy now", 100 * totals->busy_cpus / totals->measured_cpus);
    if (totals->measured_cpus > 0 && totals->measured_cpus < (double)totals->n_cpus)
        fprintf(out, " (of the %.0f that were sampled)", totals->measured_cpus);
    if (totals->measured_gpus > 0)
        fprintf(out, "; %.0f sampled GPU%s, %.0f%% busy now", totals->measured_gpus,
                plural((size_t)totals->measured_gpus),
                100 * totals->busy_gpus / totals->measured_gpus);
    putc('\n', out);
}

/* Accounting may be older than the samples, which show that it runs. */
static const char *state_of(const struct js_run *run)
{
    const char *state = js_run_fact(run, "state");
    return state && !text_equal(state, "PENDING") ? state : "RUNNING";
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
    char *list = job_host_list(*run, view->is_text ? MOST_HOSTS_IN_TEXT : SIZE_MAX);
    const char *booked = js_run_fact(*run, "node_list");
    const char *hosts = list ? arena_strdup(&view->text, !*list && booked ? booked : list) : NULL;
    const char *state = arena_strdup(&view->text, state_of(*run));
    free(list);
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
                  cell_text(rules), cell_text(state), cell_text(hosts && *hosts ? hosts : NULL)},
        .waste = fmax(job_waste(*summary).core_hours, 0),
        .idle_cores = isnan(busy_now) ? 0 : (1 - busy_now) * (double)quality->n_cores};
    return id && rules && hosts && state && add_to_totals(view, *run, *summary) &&
           ARRAY_PUSH(view->rows, row);
}

static int worst_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->waste != b->waste)
        return ORDER(b->waste, a->waste);
    return a->idle_cores != b->idle_cores ? ORDER(b->idle_cores, a->idle_cores)
                                          : strverscmp(a->cells->text, b->cells->text);
}

static void write_rows(const struct overview *overview, const struct view *view, size_t most)
{
    const char *names[COUNT_OF(columns)] = {0};
    for (size_t i = 0; i < COUNT_OF(text_order); i++)
        names[i] = columns[view->is_text ? text_order[i] : i];
    struct table table = table_start(overview->out, overview->format, names);
    for (size_t row = 0; row < view->rows.count && row < most; row++) {
        struct cell cells[COUNT_OF(text_order)];
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            cells[i] = view->rows.items[row].cells[view->is_text ? text_order[i] : i];
        table_add(&table, cells);
    }
    table_finish(&table);
}

/* The terminal's modes are left alone, so that there is nothing to undo however it is ended. */
int top_write(struct overview *overview, const struct js_archive *archive, struct js_list *list,
              const struct top_options *options, struct js_error *error)
{
    struct view view = {
        .archive = archive, .now = options->now, .is_text = overview->format == FORMAT_TEXT};
    int result = overview_each_run(overview, list, js_run_summarize_recent, take_run, &view, error);
    ARRAY_SORT(view.rows, worst_first);
    if ((!result && !overview->n_unread) || view.rows.count) {
        if (overview->format == FORMAT_TEXT)
            fprintf(overview->out, "%s%s  jobs running: %zu%s\n\n",
                    options->redraws ? "\033[H\033[2J" : "", spell_time(view.now).text,
                    view.rows.count, options->redraws ? "  (Ctrl-C ends)" : "");
        write_rows(overview, &view, options->most_rows);
        if (view.is_text && view.rows.count)
            print_totals(overview->out, &view);
    }
    names_free(&view.totals.hosts);
    free(view.rows.items);
    arena_free(&view.text);
    return result;
}
