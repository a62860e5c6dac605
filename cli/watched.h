/* A command, and the private jobstatsd that samples it. daemon/sources/command.c is the other end.
 * Functions that fail give a message and return an exit status. */
#ifndef CLI_WATCHED_H
#define CLI_WATCHED_H

#include <signal.h>
#include <sys/types.h>

#include "render/job/command_cost.h"

struct watched {
    char **command;
    const char *job, *spool, *interval;

    pid_t child, sampler;
    int gate;    /* a byte written here lets the child call exec */
    int channel; /* to the sampler */
    sigset_t passed_on, old_mask;
    int wait_status;
    struct command_cost cost;
};

/* Returns once the command and the sampler have ended. After a failure the command never ran. */
int watched_run(struct watched *watched);

/* The command's exit status; or, if a signal killed it, this process dies of the same. */
int watched_pass_status(const struct watched *watched);

#endif
