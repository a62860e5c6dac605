/* Prints help. scripts/generate-manual makes the man pages and completions from it. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/cli.h"

void help_print_overview(const struct command *const *commands, size_t n_commands);
void help_print(const struct command *command);

#endif
