/* Parses a command's options, and prints its help. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/cli.h"

/* Fills in an invocation that has its command. argv[0] is skipped. 0, or an exit status after a
 * message. free(invocation->given) releases it. */
int options_parse(struct invocation *invocation, int argc, char **argv);

/* Whether a word is an option of every command that takes the next word as its value. */
bool options_take_next_word(const char *word);

void options_print_help(const struct command *command);
void options_print_common(void);

#endif
