/* The options that choose runs, for every command that goes through many. */
#ifndef CLI_LIST_OPTIONS_H
#define CLI_LIST_OPTIONS_H

#include "cli/cli.h"
#include "render/tables/overviews.h"

/* Members of an array of struct option_spec. */
/* clang-format off */
#define LIST_PERIOD_OPTIONS                                                                \
    {"since", 'S', "TIME", "still running at this time, or later"},                        \
    {"until", 'U', "TIME", "started before this time"}

#define LIST_FILTER_OPTIONS                                                                \
    LIST_PERIOD_OPTIONS,                                                                   \
    {"user", 'u', "A,B", "of these users"},                                                \
    {"me", 0, NULL, "of your own"},                                                        \
    {"account", 'A', "A,B", "of these accounts"},                                          \
    {"partition", 'p', "A,B", "in these partitions or queues"},                            \
    {"state", 0, "A,B", "in these states, such as failed,timeout"},                        \
    {"host", 0, "HOSTS", "on any of these hosts, such as 'c4[01-20]'"},                    \
    {"array", 0, "ID", "that are tasks of this array"},                                    \
    {"name", 0, "PATTERN", "whose name holds this PCRE2 pattern"},                         \
    {"where", 'w', "CONDITION", "that meet it, such as 'cpu_usage < 0.2 and nodes > 4'"},  \
    {"running", 0, NULL, "that are running now"}

#define LIST_ORDER_OPTIONS                                                                 \
    {"sort", 0, "A,B", "by these facts or metrics; -A puts the largest first (default: start)"}, \
    {"limit", 'n', "N", "only the first N jobs"}
/* clang-format on */

/* Lists the runs that those options choose, and warns of problems in the files. `overrides` is
 * NULL, or names and values as js_archive_list takes them, which replace the options of those
 * names; a NULL value only hides the option. 0, or an exit status after a message. */
int cli_list_runs(const struct invocation *invocation, struct js_archive *archive,
                  const char *const *overrides, struct js_list **list);

/* The same for js_archive_usage. */
int cli_add_up_runs(const struct invocation *invocation, struct js_archive *archive,
                    const char *const *overrides, const char *by, struct js_usage **usage);

/* The exit status: a failure if some of the runs could not be read. */
int cli_usage_status(const struct js_usage *usage);

static inline struct overview cli_overview(const struct invocation *invocation)
{
    return (struct overview){stdout, invocation->format, .messages = &cli_messages};
}

#endif
