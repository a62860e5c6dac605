#include "cli/list_options.h"

static int sum_usage(const struct invocation *invocation)
{
    const char *by = cli_option(invocation, "by") ? cli_option(invocation, "by") : "user";
    const char *const clip[] = {"clip", cli_option(invocation, "clip") ? "yes" : NULL, NULL};
    struct js_archive *archive = NULL;
    struct js_usage *usage = NULL;
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status = cli_add_up_runs(invocation, archive, clip, by, &usage);
    if (!status) {
        struct overview overview = cli_overview(invocation);
        usage_write(&overview, usage);
        status = cli_usage_status(usage);
    }
    js_usage_free(usage);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"by", 0, "A[,B]",
     "a row for each user (the default), account, partition, program, application, cluster, host, "
     "day or month"},
    {"clip", 0, NULL, "count only the time inside the period, and give the machine's share"},
    {"sort", 0, "NAME", "by this key or column; -NAME puts the largest first"},
    {"limit", 'n', "N", "only the first N rows"},
    LIST_FILTER_OPTIONS,
    {0},
};

const struct command usage_command = {
    .name = "usage",
    .arguments = "",
    .summary = "Add up who uses the machine, and how well",
    .example = "jobstats usage --by account,month --clip --since 2026-01-01",
    .page = "finding-jobs.md",
    .options = options,
    .run = sum_usage,
};
