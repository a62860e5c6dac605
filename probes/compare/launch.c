#include "probes/compare/launch.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/spawn.h"

static _Noreturn void run_child(const struct launch *launch, char *const *words)
{
    char go;
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
        dup2(fileno(launch->stderr_file), STDERR_FILENO) >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
        dup2(nothing, STDOUT_FILENO) >= 0 &&
        sigprocmask(SIG_SETMASK, &launch->old_mask, NULL) == 0 && read(launch->gate, &go, 1) == 1)
        spawn_exec(words);
    dprintf(STDERR_FILENO, "cannot execute %s: %m\n", words[0]);
    _exit(127);
}

static int catch_signals(sigset_t *old_mask)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action;
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, endings[i]);
    sigprocmask(SIG_BLOCK, &caught, old_mask);
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void release_all(struct launch *launch)
{
    close(launch->gate);
    close(launch->signals);
    if (launch->stderr_file)
        (void)fclose(launch->stderr_file);
    sigprocmask(SIG_SETMASK, &launch->old_mask, NULL);
}

int launch_hold(struct launch *launch, char *const *words, double timeout, struct js_error *error)
{
    *launch = (struct launch){.pid = -1, .timeout = timeout, .gate = -1};
    launch->signals = catch_signals(&launch->old_mask);
    /* A file, not a pipe: the command must never wait for us. */
    if (launch->signals >= 0 && (launch->stderr_file = tmpfile()) &&
        fcntl(fileno(launch->stderr_file), F_SETFD, FD_CLOEXEC) == 0)
        launch->pid = spawn_fork(SOCK_STREAM, &launch->gate);
    if (!launch->pid)
        run_child(launch, words);
    int result = launch->pid < 0 ? error_from_errno(error, "cannot start it") : 0;
    if (result)
        release_all(launch);
    return result;
}

void launch_release(struct launch *launch)
{
    launch->released = clock_monotonic();
    send(launch->gate, "", 1, MSG_NOSIGNAL);
}

static bool is_late(const struct launch *launch)
{
    return launch->timeout > 0 && launch->elapsed >= launch->timeout;
}

bool launch_wait(struct launch *launch, int fd, int milliseconds)
{
    struct pollfd fds[] = {{launch->signals, POLLIN, 0}, {fd, POLLIN, 0}};
    if (launch->timeout > 0)
        milliseconds = (int)fmin(milliseconds, ceil(1000 * (launch->timeout - launch->elapsed)));
    poll(fds, COUNT_OF(fds), milliseconds);
    launch->elapsed = (double)(clock_monotonic() - launch->released) / 1e9;

    struct signalfd_siginfo caught;
    while (read(launch->signals, &caught, sizeof caught) == sizeof caught)
        if (caught.ssi_signo != SIGCHLD)
            launch->interruption = (int)caught.ssi_signo;
    /* It is not reaped yet, so that its group's id cannot pass to another process. */
    siginfo_t ended = {0};
    waitid(P_PID, (id_t)launch->pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    launch->has_ended = ended.si_pid != 0;
    return !launch->has_ended && !launch->interruption && !is_late(launch);
}

static const char *last_line(FILE *file, char *out, size_t size)
{
    off_t end = lseek(fileno(file), 0, SEEK_END), start = end - (off_t)size + 1;
    ssize_t length = pread(fileno(file), out, size - 1, start > 0 ? start : 0);
    while (length > 0 && strchr(" \r\n", out[length - 1]))
        length--;
    out[length > 0 ? length : 0] = '\0';
    const char *line_break = strrchr(out, '\n');
    return line_break ? line_break + 1 : out;
}

static int explain(const struct launch *launch, int status, struct js_error *error)
{
    char text[400];
    if (launch->interruption)
        return error_set(error, EINTR, "interrupted");
    if (!launch->has_ended && is_late(launch))
        return error_set(error, ETIMEDOUT, "timed out after %g s", launch->timeout);
    if (!status)
        return 0;
    const char *line = last_line(launch->stderr_file, text, sizeof text),
               *colon = *line ? ": " : "";
    if (WIFSIGNALED(status))
        return error_set(error, ECHILD, "killed by signal %d (%s)%s%s", WTERMSIG(status),
                         strsignal(WTERMSIG(status)), colon, line);
    return error_set(error, ECHILD, "exit status %d%s%s", WEXITSTATUS(status), colon, line);
}

int launch_end(struct launch *launch, struct js_error *error)
{
    int status = 0;
    kill(-launch->pid, SIGKILL);
    kill(launch->pid, SIGKILL); /* it may have no group yet */
    int result = TEMP_FAILURE_RETRY(wait4(launch->pid, &status, 0, &launch->usage)) < 0
                     ? error_from_errno(error, "cannot wait for it")
                     : explain(launch, status, error);
    release_all(launch);
    return result;
}
