#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/survey.h"
#include "render/format/spell.h"
#include "render/format/table.h"

enum {
    LINES_AROUND_ROWS = 4,
    DEFAULT_PERIOD = 10
};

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

static int take_run(void *context, struct js_run **run, struct js_summary **summary)
{
    struct view *view = context;
    if (!*summary)
        return 0;
    char buffer[512];
    const struct js_run_info *info = js_run_get_info(*run);
    const struct js_quality *quality = js_summary_quality(*summary);
    const char *user = js_run_fact(*run, "user");
    const char *id = arena_strdup(&view->text, survey_job_id(*run, buffer, sizeof buffer));
    const char *rules = arena_strdup(&view->text, survey_rules(*summary, buffer, sizeof buffer));
    double cpu_now = latest(view, *summary, "cpu_usage");
    struct row row = {
        .cells = {cell_text(id), cell_text(user ? arena_strdup(&view->text, user) : NULL),
                  cell_count(quality->n_nodes), cell_duration(info->end - info->start),
                  cell_quantity(cpu_now, "ratio"),
                  cell_quantity(survey_metric(view->archive, *summary, "cpu_usage"), "ratio"),
                  cell_quantity(latest(view, *summary, "memory_peak"), "B"),
                  cell_quantity(latest(view, *summary, "gpu_usage"), "ratio"),
                  info->n_hosts ? cell_duration(view->now > info->end ? view->now - info->end : 0)
                                : cell_text(NULL),
                  cell_text(rules)},
        .waste = survey_waste(*summary),
        .idle_cores = isnan(cpu_now) ? 0 : (1 - cpu_now) * (double)quality->n_cores};
    return id && rules && ARRAY_PUSH(view->rows, row) ? 0 : cli_fail("out of memory");
}

static int worst_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->waste != b->waste)
        return ORDER(b->waste, a->waste);
    return a->idle_cores != b->idle_cores ? ORDER(b->idle_cores, a->idle_cores)
                                          : strverscmp(a->cells->text, b->cells->text);
}

static size_t rows_that_fit(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row <= LINES_AROUND_ROWS)
        return SIZE_MAX;
    return size.ws_row - LINES_AROUND_ROWS;
}

/* The terminal's modes are left alone, so that there is nothing to undo however it is ended. */
static int show_once(const struct invocation *invocation, struct js_archive *archive, bool redraw)
{
    struct view view = {.archive = archive, .now = (int64_t)time(NULL) * 1000000000};
    int status = survey_runs(
        invocation, archive,
        &(struct survey){(const char *const[]){"running", "yes", "summaries", "recent", NULL}, true,
                         take_run, &view});
    size_t most = redraw ? rows_that_fit() : SIZE_MAX;
    ARRAY_SORT(view.rows, worst_first);
    if (!status || view.rows.count) {
        if (invocation->format == FORMAT_TEXT)
            printf("%s%s  jobs running: %zu%s\n\n", redraw ? "\033[H\033[2J" : "",
                   spell_time(view.now).text, view.rows.count, redraw ? "  (Ctrl-C ends)" : "");
        struct table table = table_start(stdout, invocation->format, columns);
        for (size_t i = 0; i < view.rows.count && i < most; i++)
            table_add(&table, view.rows.items[i].cells);
        table_finish(&table);
    }
    free(view.rows.items);
    arena_free(&view.text);
    return status;
}

static int top(const struct invocation *invocation)
{
    bool every = cli_option(invocation, "every");
    double period = DEFAULT_PERIOD;
    if (cli_duration(invocation, "every", 0.1, 86400, &period))
        return EXIT_USAGE;
    bool on_screen = invocation->format == FORMAT_TEXT && isatty(STDOUT_FILENO);
    bool repeats = !cli_option(invocation, "once") && (on_screen || every);
    for (;;) {
        /* Opened anew each time, to see new accounting as well as new samples. */
        struct js_archive *archive = NULL;
        int status = cli_open_archive(invocation, &archive);
        if (status)
            return status;
        status = show_once(invocation, archive, repeats && on_screen);
        js_archive_unref(archive);
        if (!repeats || status == EXIT_USAGE || fflush(stdout) != 0)
            return status;
        nanosleep(&(struct timespec){(time_t)period, (long)(fmod(period, 1) * 1e9)}, NULL);
    }
}

static const struct option_spec options[] = {
    {"every", 0, "DURATION",
     "how often to refresh (default: 10 on a terminal, and never elsewhere)"},
    {"once", 0, NULL, "print once, and end"},
    LIST_FILTER_OPTIONS,
    {0},
};

const struct command top_command = {
    .name = "top",
    .arguments = "",
    .summary = "Watch the running jobs, the worst first",
    .example = "jobstats top --partition gpu",
    .page = "finding-jobs.md",
    .options = options,
    .run = top,
};
