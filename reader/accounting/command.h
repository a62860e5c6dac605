/* Runs a program for its output, whatever the caller does about SIGCHLD. */
#ifndef READER_ACCOUNTING_COMMAND_H
#define READER_ACCOUNTING_COMMAND_H

#include "base/file.h"

enum {
    COMMAND_MOST_ARGUMENTS = 20
};

struct command_result {
    int status;          /* as a shell gives it: 128 and more for a signal */
    struct bytes output; /* the caller frees it */
    char messages[2048]; /* the start of its standard error */
};

/* arguments[0] is looked up in the environment's PATH. `timeout` is in seconds, or 0 for none.
 * 0 if it ran to its end; -ETIMEDOUT if it was killed; -ENOEXEC if it could not start; or -errno.
 */
int command_run(char *const *arguments, char *const *environment, int timeout,
                struct command_result *result, struct js_error *error);

#endif
