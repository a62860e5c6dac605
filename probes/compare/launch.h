/* One run of a command, with no input and no output, in a session of its own so that all that it
 * starts can be ended with it. Functions that fail give -errno. */
#ifndef PROBES_COMPARE_LAUNCH_H
#define PROBES_COMPARE_LAUNCH_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/error.h"

struct launch {
    pid_t pid;
    double timeout;
    double elapsed; /* seconds since it was released */
    struct rusage usage;
    int interruption; /* the signal that asked us to stop, or 0 */

    int64_t released;
    bool has_ended;
    int gate, signals;
    FILE *stderr_file;
    sigset_t old_mask;
};

/* Forks, and holds the child before exec. There is nothing to end after a failure. */
int launch_hold(struct launch *launch, char *const *words, double timeout, struct js_error *error);
void launch_release(struct launch *launch);

/* Waits for `fd` (or -1), for at most so long. False once the run is over. */
bool launch_wait(struct launch *launch, int fd, int milliseconds);

/* Ends what is left of it. 0 if the command succeeded. */
int launch_end(struct launch *launch, struct js_error *error);

#endif
