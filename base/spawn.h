/* Running other programs. words[0] is looked up in PATH, and the list ends with NULL. */
#ifndef BASE_SPAWN_H
#define BASE_SPAWN_H

#include "base/file.h"

struct spawn_options {
    char *const *environment; /* NULL for the caller's */
    int input;                /* a descriptor for it to read, unless it is supervised; or 0 */
    bool shares_stderr;       /* else the start of it is kept in `messages` */
    /* For the library: the program gets no input, the result does not depend on what the caller
     * does about SIGCHLD, and all that it started is killed if the caller dies or time runs out. */
    bool is_supervised;
    int timeout;           /* seconds, or 0 for none; only if it is supervised */
    size_t largest_output; /* 0 for no limit */
};

struct spawn_result {
    int status;          /* as a shell gives it: 128 and more for a signal */
    struct bytes output; /* zeroed or reused at first; the caller frees it after any result */
    char messages[2048];
};

/* Runs a program for its output. 0 if it ran to its end, whatever its status. -ENOEXEC if it could
 * not start ("cannot run NAME: CAUSE"), -ETIMEDOUT if it was killed, or another -errno. */
int spawn_run(const char *const *words, struct spawn_options options, struct spawn_result *result,
              struct js_error *error);

/* As fork, and each side gets its own close-on-exec end of a socket of this type in *channel. A
 * child that reads from it before exec can be held until the parent is ready. -1 and errno. */
pid_t spawn_fork(int socket_type, int *channel);

/* For such a child. It returns only on failure, with errno set, and gives a shell's status. */
int spawn_exec(char *const *words);

/* A status from waitpid as a shell gives it. */
int spawn_shell_status(int wait_status);

#endif
