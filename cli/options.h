/* Parses a command's options. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/cli.h"

enum {
    MOST_OPTIONS = 64
};

struct option_table {
    const struct option_spec *specs[MOST_OPTIONS];
    size_t count;
};

/* Those that every command accepts, ending with a NULL name. */
extern const struct option_spec shared_options[];

/* Its own, and then the shared ones that it does not replace. */
struct option_table options_of(const struct command *command);

/* Fills in an invocation that has its command. argv[0] is skipped. 0, or an exit status after a
 * message. free(invocation->given) releases it. */
int options_parse(struct invocation *invocation, int argc, char **argv);

/* Whether a word is an option of every command that takes the next word as its value. */
bool options_take_next_word(const char *word);

#endif
