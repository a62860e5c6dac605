#include <math.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"
#include "cli/survey.h"
#include "cli/table.h"

struct group {
    const char *name; /* "" for the jobs that do not have the fact */
    size_t n_jobs, n_flagged;
    size_t n_uncounted; /* whose cores or time are not known */
    double core_hours, gpu_hours, wasted;
    double measured, used; /* core-hours whose CPU usage is known, and the busy part of those */
};

struct usage {
    const struct js_archive *archive;
    const char *fact;
    struct names names;
    ARRAY(struct group) groups;
    size_t n_uncounted;
};

static double count_fact(const struct js_run *run, const char *name, double otherwise)
{
    uint64_t count;
    return cli_count_fact(run, name, &count) ? (double)count : otherwise;
}

/* Accounting may have no times, or none yet. A job that never started has rightly none. */
static bool lacks_time(const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    const char *state = js_run_fact(run, "state");
    state = state ? state : "";
    if (info->n_hosts || js_run_fact(run, "elapsed"))
        return false;
    return info->start ? text_equal(state, "RUNNING") && info->end <= info->start
                       : !text_equal(state, "PENDING") && !text_equal(state, "CANCELLED");
}

static int take_run(void *context, struct js_run **run, struct js_summary **summary)
{
    struct usage *usage = context;
    const char *name = js_run_fact(*run, usage->fact);
    ssize_t number = names_add(&usage->names, name ? name : "");
    if (number < 0 || !ARRAY_RESERVE(usage->groups, usage->names.list.count))
        return cli_fail("out of memory");
    usage->groups.count = usage->names.list.count;
    struct group *group = &usage->groups.items[number];
    group->name = usage->names.list.items[number];
    group->n_jobs++;

    const struct js_quality *quality =
        *summary ? js_summary_quality(*summary) : &(struct js_quality){0};
    double seconds =
        quality->elapsed ? (double)quality->elapsed / 1e9 : count_fact(*run, "elapsed", 0);
    double hours = seconds / 3600, cores = count_fact(*run, "cores", (double)quality->n_cores);
    bool uncounted = hours > 0 ? cores == 0 : lacks_time(*run);
    usage->n_uncounted += uncounted;
    group->n_uncounted += uncounted;
    group->core_hours += cores * hours;
    group->gpu_hours += count_fact(*run, "gpu_count", 0) * hours;
    group->wasted += survey_waste(*summary);
    group->n_flagged += *summary && js_summary_finding(*summary, 0);
    double cpu_usage = survey_metric(usage->archive, *summary, "cpu_usage");
    if (!isnan(cpu_usage)) {
        group->measured += (double)quality->n_cores * hours;
        group->used += (double)quality->n_cores * hours * cpu_usage;
    }
    return 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->core_hours != b->core_hours ? ORDER(b->core_hours, a->core_hours)
                                          : strcmp(a->name, b->name);
}

static void print_usage(struct usage *usage, enum format format)
{
    const char *const columns[] = {
        usage->fact,         "jobs",      "core_hours",          "share",
        "gpu_hours",         "cpu_usage", "measured_core_hours", "flagged_jobs",
        "wasted_core_hours", NULL};
    struct table table = table_start(stdout, format, columns);
    double total = 0;
    ARRAY_SORT(usage->groups, largest_first);
    for (size_t i = 0; i < usage->groups.count; i++)
        total += usage->groups.items[i].core_hours;
    for (size_t i = 0; i < usage->groups.count; i++) {
        const struct group *group = &usage->groups.items[i];
        double core_hours = group->n_uncounted && group->core_hours == 0 ? NAN : group->core_hours;
        table_add(
            &table,
            (struct cell[]){
                cell_text(*group->name            ? group->name
                          : format == FORMAT_TEXT ? "(unknown)"
                                                  : NULL),
                cell_count(group->n_jobs), cell_quantity(core_hours, ""),
                cell_quantity(total > 0 ? core_hours / total : NAN, "ratio"),
                cell_quantity(group->gpu_hours, ""),
                cell_quantity(group->measured > 0 ? group->used / group->measured : NAN, "ratio"),
                cell_quantity(group->measured, ""), cell_count(group->n_flagged),
                cell_quantity(group->wasted, "")});
    }
    table_finish(&table);
    if (usage->n_uncounted)
        cli_warn("jobs whose number of cores or time is not known add no core-hours: %zu",
                 usage->n_uncounted);
}

static int sum_usage(const struct invocation *invocation)
{
    static const char *const facts[] = {"user", "account", "partition", "program", NULL};
    int by = cli_choice(invocation, "by", facts);
    if (by < 0)
        return EXIT_USAGE;
    struct js_archive *archive = NULL;
    int status = cli_open_archive(invocation, &archive);
    struct usage usage = {.archive = archive, .fact = facts[by]};
    if (!status)
        status =
            survey_runs(invocation, archive, &(struct survey){.take = take_run, .context = &usage});
    if (!status || usage.groups.count)
        print_usage(&usage, invocation->format);
    free(usage.groups.items);
    names_free(&usage.names);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"by", 0, "user|account|partition|program", "a row for each (default: user)"},
    LIST_FILTER_OPTIONS,
    {0},
};

const struct command usage_command = {
    .name = "usage",
    .arguments = "",
    .summary = "Add up who uses the machine, and how well",
    .example = "jobstats usage --by account --since 30d",
    .page = "overviews.md",
    .options = options,
    .run = sum_usage,
};
