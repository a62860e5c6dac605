#include <math.h>
#include <stdlib.h>

#include "cli/list_options.h"
#include "render/format/table.h"

static int print_usage(const struct js_usage *usage, const char *fact, enum format format)
{
    const char *const columns[] = {fact,
                                   "jobs",
                                   "core_hours",
                                   "share",
                                   "gpu_hours",
                                   "cpu_usage",
                                   "measured_core_hours",
                                   "flagged_jobs",
                                   "wasted_core_hours",
                                   NULL};
    struct table table = table_start(stdout, format, columns);
    const struct js_usage_row *row;
    size_t n_uncounted = 0, n_failed = 0;
    double total = 0;
    for (size_t i = 0; (row = js_usage_row(usage, i)); i++) {
        total += row->core_hours;
        n_uncounted += row->n_uncounted;
        n_failed += row->n_failed;
    }
    for (size_t i = 0; (row = js_usage_row(usage, i)); i++) {
        double core_hours = row->n_uncounted && row->core_hours == 0 ? NAN : row->core_hours,
               measured = row->measured_core_hours;
        table_add(&table,
                  (struct cell[]){
                      cell_text(row->name || format != FORMAT_TEXT ? row->name : "(unknown)"),
                      cell_count(row->n_runs), cell_quantity(core_hours, ""),
                      cell_quantity(total > 0 ? core_hours / total : NAN, "ratio"),
                      cell_quantity(row->gpu_hours, ""),
                      cell_quantity(measured > 0 ? row->used_core_hours / measured : NAN, "ratio"),
                      cell_quantity(measured, ""), cell_count(row->n_flagged),
                      cell_quantity(row->wasted_core_hours, "")});
    }
    table_finish(&table);
    if (n_uncounted)
        cli_warn("jobs whose number of cores or time is not known add no core-hours: %zu",
                 n_uncounted);
    return n_failed ? EXIT_FAILURE : 0;
}

static int sum_usage(const struct invocation *invocation)
{
    static const char *const facts[] = {"user", "account", "partition", "program", "cluster", NULL};
    int by = cli_choice(invocation, "by", facts);
    if (by < 0)
        return EXIT_USAGE;
    struct js_archive *archive = NULL;
    struct js_usage *usage = NULL;
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status = cli_add_up_runs(invocation, archive, NULL, facts[by], &usage);
    if (!status)
        status = print_usage(usage, facts[by], invocation->format);
    js_usage_free(usage);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"by", 0, "user|account|partition|program|cluster", "a row for each (default: user)"},
    LIST_FILTER_OPTIONS,
    {0},
};

const struct command usage_command = {
    .name = "usage",
    .arguments = "",
    .summary = "Add up who uses the machine, and how well",
    .example = "jobstats usage --by account --since 30d",
    .page = "finding-jobs.md",
    .options = options,
    .run = sum_usage,
};
