#include <stdlib.h>

#include "cli/list_options.h"

static int write_list(const struct invocation *invocation, struct js_archive *archive,
                      struct list_metrics metrics)
{
    const char *const overrides[] = {"summaries", metrics.count ? "brief" : NULL, NULL};
    struct overview overview = cli_overview(invocation);
    struct js_list *list = NULL;
    struct js_error error;
    int status = cli_list_runs(invocation, archive, overrides, &list);
    if (!status)
        status = cli_status(list_write(&overview, list, &metrics, &error), &error);
    js_list_free(list);
    return status;
}

static int list_runs(const struct invocation *invocation)
{
    struct js_archive *archive = NULL;
    const char **where = cli_option_values(invocation, "where");
    const char **sort = cli_option_values(invocation, "sort");
    int status = where && sort ? cli_open_archive(invocation, &archive) : cli_fail("out of memory");
    if (!status)
        status = write_list(invocation, archive, list_metrics_named(archive, where, sort));
    free(where);
    free(sort);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {LIST_FILTER_OPTIONS, LIST_ORDER_OPTIONS, {0}};

const struct command list_command = {
    .name = "list",
    .arguments = "",
    .summary = "List jobs, filtered and sorted",
    .example = "jobstats list --since yesterday --where 'cpu_usage < 0.2 and nodes > 4'",
    .page = "finding-jobs.md",
    .options = options,
    .run = list_runs,
};
