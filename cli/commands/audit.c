#include <stdlib.h>

#include "base/text.h"
#include "cli/list_options.h"
#include "cli/progress.h"

static int write_audit(const struct invocation *invocation, struct js_archive *archive,
                       const char *const *rules, size_t limit)
{
    bool joins_arrays = invocation->format == FORMAT_TEXT && !cli_option(invocation, "array");
    const char *const overrides[] = {
        "limit", NULL, "summaries", "brief", "arrays", joins_arrays ? "whole" : NULL, NULL};
    struct overview overview = cli_overview(invocation);
    struct js_list *list = NULL;
    struct js_error error;
    if (audit_check_rules(archive, rules, &error) < 0)
        return cli_fail_usage(invocation, "%s", error.message);
    int status = cli_list_runs(invocation, archive, overrides, &list);
    progress_start();
    if (!status)
        status = cli_status(audit_write(&overview, list, rules, limit, &error), &error);
    js_list_free(list);
    return overview.n_unread ? EXIT_FAILURE : status;
}

static int audit_runs(const struct invocation *invocation)
{
    const char *most = cli_option(invocation, "limit");
    uint64_t limit = SIZE_MAX;
    if (most && !text_to_u64(most, &limit))
        return cli_fail_usage(invocation, "--limit must be a number, not '%s'", most);
    struct js_archive *archive = NULL;
    const char **rules = cli_option_values(invocation, "rule");
    int status = rules ? cli_open_archive(invocation, &archive) : cli_fail("out of memory");
    if (!status)
        status = write_audit(invocation, archive, rules, limit);
    free(rules);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    LIST_FILTER_OPTIONS,
    {"rule", 0, "RULE", "only jobs with this finding; repeatable"},
    {"limit", 'n', "N", "only the first N jobs"},
    {0},
};

const struct command audit_command = {
    .name = "audit",
    .arguments = "",
    .summary = "List the jobs that have findings, largest waste first",
    .example = "jobstats audit --since yesterday -n 20",
    .page = "finding-jobs.md",
    .options = options,
    .run = audit_runs,
};
