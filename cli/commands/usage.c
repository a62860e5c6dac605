#include "cli/list_options.h"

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
    if (!status) {
        struct overview overview = cli_overview(invocation);
        usage_write(&overview, usage, facts[by]);
        status = cli_usage_status(usage);
    }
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
