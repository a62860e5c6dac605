#include <errno.h>

#include "base/array.h"
#include "cli/list_options.h"
#include "render/tables/nodes.h"

static const struct option_spec options[] = {
    {"since", 'S', "TIME", "look for slow nodes in the jobs from this time (default: up to 32d)"},
    {"until", 'U', "TIME", "and in those that started before this time"},
    {"host", 0, "HOSTS", "show only these nodes, such as 'c4[01-20]'"},
    {0},
};

static int show_nodes(const struct invocation *invocation)
{
    const char *pairs[2 * COUNT_OF(options)] = {0}, **next = pairs;
    for (const struct option_spec *option = options; option->name; option++) {
        if ((next[1] = cli_option(invocation, option->name))) {
            next[0] = option->name;
            next += 2;
        }
    }
    struct js_archive *archive;
    struct js_nodes *nodes = NULL;
    struct js_error error;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    int result = js_archive_nodes(archive, pairs, &nodes, &error);
    if (!result) {
        struct overview overview = cli_overview(invocation);
        nodes_write(&overview, nodes);
        fflush(stdout);
        for (size_t i = 0; js_nodes_problem(nodes, i); i++)
            cli_warn_problem(js_nodes_problem(nodes, i));
    }
    js_nodes_free(nodes);
    js_archive_unref(archive);
    return result == -EINVAL ? cli_fail_usage(invocation, "%s", error.message)
                             : cli_status(result, &error);
}

const struct command nodes_command = {
    .name = "nodes",
    .arguments = "",
    .summary = "Show every node's jobs and load, and find the silent and the slow ones",
    .example = "jobstats nodes --since 7d",
    .page = "nodes.md",
    .options = options,
    .run = show_nodes,
};
