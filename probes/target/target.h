/* What a probe looks at, and when: a job, a process with its descendants, or a command, for a
 * window of time. The target is never signalled, stopped or traced.
 *
 *     target_open(&target, &options, error);
 *     if (target_await_window(&target)) {
 *         target_threads(...), and open the events
 *         target_begin(&target);
 *         while (target_wait(&target, fds, n_fds, 100))
 *             drain the rings
 *     }
 *     report
 *     target_close(&target);
 */
#ifndef PROBES_TARGET_TARGET_H
#define PROBES_TARGET_TARGET_H

#include <poll.h>
#include <signal.h>
#include <stdint.h>

#include "probes/target/job_cgroups.h"

struct target_options {
    /* One of these three. */
    const char *job;
    pid_t pid;
    char *const *command; /* it ends with NULL */

    const char *config; /* the file whose [cgroup] says where jobs are, or NULL */
    int64_t after;      /* nanoseconds from now until the window */
    int64_t duration;   /* of the window; 0 is until the target ends */

    /* If not NULL, it is called in the command's process, before the command is executed. */
    void (*prepare)(void *context);
    void *context;
};

struct target_thread {
    pid_t pid, tid;
};

struct target_threads {
    ARRAY(struct target_thread) list;
};

struct target {
    struct target_options options;
    pid_t pid;            /* the process or the command; 0 for a job */
    bool is_held;         /* the command has not been executed yet: it waits for target_begin */
    bool has_ended;       /* the job, the process or the command */
    bool was_interrupted; /* by SIGINT, SIGTERM or SIGHUP, each of which ends the window */
    int wait_status;      /* the command's, once it has ended */
    int exec_failure;     /* the errno with which the command could not be executed, or 0 */
    int64_t began, ended; /* the window, by clock_monotonic */

    struct job_cgroups cgroups;
    struct pids earlier_children; /* children that we had before the command */
    int64_t opened, checked;
    int gate, signals, was_subreaper;
    sigset_t old_mask;
    struct sigaction old_on_child;
};

/* Finds the target or forks the command. Call it before starting threads, since it blocks signals.
 * There is nothing to close after a failure. */
int target_open(struct target *target, const struct target_options *options,
                struct js_error *error);

/* Sleeps through `after`, with the command running. False if no window will come. */
bool target_await_window(struct target *target);

/* Replaces the list with the threads that the target has now, sorted by process. Never our own. */
int target_threads(struct target *target, struct target_threads *out, struct js_error *error);

/* Starts the window's clock, and lets a command that is held run. */
void target_begin(struct target *target);

/* Waits until one of `fds` is ready, or for at most that long. fds[n_fds] must exist, and is used
 * here. False when the window is over. */
bool target_wait(struct target *target, struct pollfd *fds, size_t n_fds, int milliseconds);

/* Why target_await_window gave false, or the command could not be executed; else 0. */
int target_failure(const struct target *target, struct js_error *error);

/* Waits for a command to end, unless we are interrupted; one that is still held is never executed.
 * Returns its exit status as a shell would give it, or 0. The fields stay readable. */
int target_close(struct target *target);

#endif
