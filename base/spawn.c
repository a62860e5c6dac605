#include "base/spawn.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

/* A caller that ignores SIGCHLD, or reaps every child, takes the exit status from waitpid. So a
 * shell, which passes the arguments on untouched, sends it through the socket on its standard
 * input. If the socket is closed first, by a time-out or the caller's death, the shell kills its
 * own process group. */
#define SUPERVISOR                                                   \
    "exec 3<&0 </dev/null; { read -r line; kill -s KILL 0; } <&3 & " \
    "\"$@\" 3>&-; echo $? >&3; exec 2>/dev/null; kill -s KILL $!; wait"

enum {
    N_STREAMS = 3,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128
};

int spawn_shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? STATUS_SIGNAL + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

/* A stream of -1 is inherited. Gives an errno. */
static int start(const char *program, const char *const *words, const struct spawn_options *options,
                 const int *streams, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, child_signal;
    sigemptyset(&none);
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    /* In glibc these only fill in the structs. */
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &child_signal);
    if (options->is_supervised)
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                                  POSIX_SPAWN_SETSIGMASK);
    int code = 0;
    for (int i = 0; !code && i < N_STREAMS; i++)
        code = streams[i] < 0 ? 0 : posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!code)
        code = posix_spawnp(child, program, &actions, &attributes, (char *const *)words,
                            options->environment ? options->environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static int start_supervised(const char *const *words, const struct spawn_options *options,
                            const int *streams, pid_t *child)
{
    const char *const shell[] = {"sh", "-c", (SUPERVISOR), "sh"};
    size_t count = 0;
    while (words[count])
        count++;
    const char **all = calloc(COUNT_OF(shell) + count + 1, sizeof *all);
    if (!all)
        return ENOMEM;
    for (size_t i = 0; i < COUNT_OF(shell) + count; i++)
        all[i] = i < COUNT_OF(shell) ? shell[i] : words[i - COUNT_OF(shell)];
    int code = start("/bin/sh", all, options, streams, child);
    free(all);
    return code;
}

/* The status that the supervisor sends, or -errno. */
static int await_status(int channel, int timeout)
{
    int64_t deadline =
        timeout > 0 ? clock_ms(CLOCK_MONOTONIC) + (int64_t)timeout * 1000 : INT64_MAX;
    for (int64_t left; (left = deadline - clock_ms(CLOCK_MONOTONIC)) > 0;) {
        struct pollfd wanted = {.fd = channel, .events = POLLIN};
        int n_ready = poll(&wanted, 1, left < INT_MAX ? (int)left : INT_MAX);
        if (n_ready < 0 && errno != EINTR)
            return -errno;
        char line[16] = "";
        if (n_ready > 0)
            return recv(channel, line, sizeof line - 1, MSG_DONTWAIT) > 0
                       ? (int)strtol(line, NULL, 10)
                       : -ECHILD;
    }
    return -ETIMEDOUT;
}

/* The status, or -errno. `channel` is -1 if there is no supervisor. */
static int await_end(pid_t child, int channel, int timeout)
{
    int wait_status = 0, status = channel < 0 ? 0 : await_status(channel, timeout);
    if (status < 0)
        shutdown(channel, SHUT_RDWR);
    bool is_reaped = TEMP_FAILURE_RETRY(waitpid(child, &wait_status, 0)) == child;
    return channel >= 0 ? status : is_reaped ? spawn_shell_status(wait_status) : -ECHILD;
}

static int run(const char *const *words, const struct spawn_options *options, int *streams,
               int channel, struct js_error *error)
{
    pid_t child = 0;
    int code = options->is_supervised ? start_supervised(words, options, streams, &child)
                                      : start(*words, words, options, streams, &child);
    if (streams[STDIN_FILENO] >= 0)
        close(streams[STDIN_FILENO]);
    streams[STDIN_FILENO] = -1;
    if (code == ENOMEM)
        return error_no_memory(error);
    if (code)
        return error_set(error, ENOEXEC, "cannot run %s: %s%s", *words,
                         options->is_supervised ? "/bin/sh: " : "", strerror(code));
    int status = await_end(child, channel, options->timeout);
    if (status == -ETIMEDOUT)
        return error_set(error, ETIMEDOUT, "%s gave no answer in %d s", *words, options->timeout);
    if (status < 0)
        return error_set(error, EIO, "%s failed: %s", *words, strerror(-status));
    return status;
}

static int collect(const char *name, const struct spawn_options *options, const int *streams,
                   struct spawn_result *result, struct js_error *error)
{
    ssize_t got = options->shares_stderr ? 0
                                         : pread(streams[STDERR_FILENO], result->messages,
                                                 sizeof result->messages - 1, 0);
    result->messages[got > 0 ? got : 0] = '\0';
    if (options->is_supervised &&
        (result->status == STATUS_NOT_FOUND || result->status == STATUS_NOT_EXECUTABLE))
        return error_set(error, ENOEXEC, "cannot run %s: %.*s", name,
                         (int)strcspn(result->messages, "\n"), result->messages);
    size_t limit = options->largest_output ? options->largest_output : SIZE_MAX;
    int code = lseek(streams[STDOUT_FILENO], 0, SEEK_SET) < 0
                   ? errno
                   : -file_read_open(streams[STDOUT_FILENO], limit, &result->output);
    return code ? error_set(error, code, "cannot read %s's output: %s", name, strerror(code)) : 0;
}

/* Its output goes to files in memory, so that it never waits for us. */
int spawn_run(const char *const *words, struct spawn_options options, struct spawn_result *result,
              struct js_error *error)
{
    /* Made in this order, none lies on a number that an earlier one is to take in the child. */
    int pair[2] = {-1, -1};
    if (options.is_supervised && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_from_errno(error, *words);
    if (!options.is_supervised && options.input &&
        (pair[0] = fcntl(options.input, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_from_errno(error, *words);
    int streams[N_STREAMS] = {pair[0], memfd_create("output", MFD_CLOEXEC), -1};
    bool is_ready = streams[STDOUT_FILENO] >= 0 &&
                    (options.shares_stderr ||
                     (streams[STDERR_FILENO] = memfd_create("messages", MFD_CLOEXEC)) >= 0);
    result->status =
        is_ready ? run(words, &options, streams, pair[1], error) : error_from_errno(error, *words);
    int outcome =
        result->status < 0 ? result->status : collect(*words, &options, streams, result, error);
    if (pair[1] >= 0)
        close(pair[1]);
    for (int i = 0; i < N_STREAMS; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return outcome;
}

pid_t spawn_fork(int socket_type, int *channel)
{
    int pair[2];
    *channel = -1;
    if (socketpair(AF_UNIX, socket_type | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    pid_t child = fork();
    int code = errno;
    close(pair[child ? 1 : 0]);
    if (child < 0)
        close(pair[0]);
    else
        *channel = pair[child ? 0 : 1];
    errno = code;
    return child;
}

int spawn_exec(char *const *words)
{
    execvp(*words, words);
    return errno == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
}
