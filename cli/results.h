/* What matrix and compare share. Functions that fail give a message and return an exit status. */
#ifndef CLI_RESULTS_H
#define CLI_RESULTS_H

#include "cli/cli.h"
#include "probes/compare/result_folder.h"

/* clang-format off */
#define RESULTS_OPTION \
    {"results", 0, "DIR", "where results lie (default: .jobstats at the repository's top, or here)"}
/* clang-format on */

/* Finds the folder, without reading it. *top is the repository's, or NULL. Close `stored` even
 * after a failure. */
int results_locate(const struct invocation *invocation, struct result_folder *stored,
                   const char **top);

/* Makes the folder, and checks that it can be written. */
int results_prepare(struct result_folder *stored);
int results_store(struct result_folder *stored, struct result *result);

#endif
