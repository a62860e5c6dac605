/* The options with which a probe is aimed at a job, a process or a command. */
#ifndef CLI_TARGET_OPTIONS_H
#define CLI_TARGET_OPTIONS_H

#include "cli/cli.h"
#include "probes/target/target.h"

#define TARGET_ARGUMENTS "--job JOB | --pid PID | -- COMMAND..."

/* clang-format off */
#define TARGET_OPTIONS                                                                     \
    {"job", 0, "JOB", "this job's processes on this node"},                                \
    {"pid", 0, "PID", "this process and its descendants"},                                 \
    {"after", 0, "DURATION", "wait this long before starting"},                            \
    {"for", 0, "DURATION", "stop after this long (default: when it ends, or at Ctrl-C)"}
/* clang-format on */

/* 0, or an exit status after a message. */
int target_options_read(const struct invocation *invocation, struct target_options *options);

/* For a report that is to go to standard output: warns if that is a file or a pipe which the
 * command may write to as well. `option` sends the report elsewhere. */
void target_warn_of_shared_output(const struct target *target, const char *option);

#endif
