#include "reader/accounting/command.h"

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

#include "reader/accounting/reading.h"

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
    STATUS_NOT_FOUND = 127
};

/* Gives an errno. */
static int spawn(char *const *arguments, char *const *environment, const int *streams, pid_t *child)
{
    char *words[4 + COMMAND_MOST_ARGUMENTS + 1] = {"sh", "-c", (SUPERVISOR), "sh"};
    for (size_t i = 0; i < COMMAND_MOST_ARGUMENTS && arguments[i]; i++)
        words[4 + i] = arguments[i];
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
    int code = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                                         POSIX_SPAWN_SETSIGMASK);
    for (int i = 0; !code && i < N_STREAMS; i++)
        code = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!code)
        code = posix_spawn(child, "/bin/sh", &actions, &attributes, words, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static int64_t now_in_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The exit status, or -errno. */
static int await_status(int channel, int timeout)
{
    int64_t deadline = timeout > 0 ? now_in_ms() + (int64_t)timeout * 1000 : INT64_MAX;
    for (int64_t left; (left = deadline - now_in_ms()) > 0;) {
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

static int supervise(char *const *arguments, char *const *environment, int timeout, int *streams,
                     int channel, struct js_error *error)
{
    pid_t child;
    int code = spawn(arguments, environment, streams, &child);
    close(streams[STDIN_FILENO]);
    streams[STDIN_FILENO] = -1;
    if (code == ENOMEM)
        return error_no_memory(error);
    if (code) /* not ENOENT, which would mean that there is no such job */
        return error_set(error, ENOEXEC, "cannot run %s: /bin/sh: %s", *arguments, strerror(code));
    int status = await_status(channel, timeout);
    if (status < 0)
        shutdown(channel, SHUT_RDWR);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (status == -ETIMEDOUT)
        return error_set(error, ETIMEDOUT, "%s gave no answer in %d s", *arguments, timeout);
    if (status < 0)
        return error_set(error, EIO, "%s failed: %s", *arguments, strerror(-status));
    return status;
}

static int collect(const char *name, const int *streams, struct command_result *result,
                   struct js_error *error)
{
    ssize_t got = pread(streams[STDERR_FILENO], result->messages, sizeof result->messages - 1, 0);
    result->messages[got > 0 ? got : 0] = '\0';
    if (result->status == STATUS_NOT_FOUND || result->status == STATUS_NOT_EXECUTABLE)
        return error_set(error, ENOEXEC, "cannot run %s: %.*s", name,
                         (int)strcspn(result->messages, "\n"), result->messages);
    int code = lseek(streams[STDOUT_FILENO], 0, SEEK_SET) < 0
                   ? errno
                   : -reading_load(streams[STDOUT_FILENO], &result->output);
    return code ? error_set(error, code, "cannot read %s's output: %s", name, strerror(code)) : 0;
}

int command_run(char *const *arguments, char *const *environment, int timeout,
                struct command_result *result, struct js_error *error)
{
    /* Made in this order, none lies on a number that an earlier one is to take in the child. */
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_from_errno(error, *arguments);
    int streams[N_STREAMS] = {pair[0]};
    streams[STDOUT_FILENO] = memfd_create("output", MFD_CLOEXEC);
    streams[STDERR_FILENO] = memfd_create("messages", MFD_CLOEXEC);
    result->status = streams[STDOUT_FILENO] < 0 || streams[STDERR_FILENO] < 0
                         ? error_from_errno(error, *arguments)
                         : supervise(arguments, environment, timeout, streams, pair[1], error);
    int outcome = result->status < 0 ? result->status : collect(*arguments, streams, result, error);
    close(pair[1]);
    for (int i = 0; i < N_STREAMS; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return outcome;
}
