#include "probes/target/target.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/spawn.h"

enum {
    CHECK_EVERY_MS = 100, /* at whether a job or a process has ended */
    GO = 'g',
    CANCEL = 'c',
};

static void restore_signals(const struct target *target)
{
    sigaction(SIGCHLD, &target->old_on_child, NULL);
    sigprocmask(SIG_SETMASK, &target->old_mask, NULL);
}

/* One that our caller ignores, as nohup does, stays ignored. */
static int catch_signals(struct target *target, struct js_error *error)
{
    static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t caught;
    struct sigaction action;
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(interrupts); i++)
        if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, interrupts[i]);
    sigprocmask(SIG_BLOCK, &caught, &target->old_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &target->old_on_child);
    target->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return target->signals < 0 ? error_from_errno(error, "cannot wait for signals") : 0;
}

/* If the probe dies before it has said anything, the command still runs. */
static _Noreturn void run_command(const struct target *target)
{
    char word = GO;
    if (read(target->gate, &word, 1) == 1 && word == CANCEL)
        _exit(EXIT_SUCCESS);
    restore_signals(target);
    if (target->options.prepare)
        target->options.prepare(target->options.context);
    int status = spawn_exec(target->options.command);
    int failure = errno;
    send(target->gate, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(status);
}

/* The command's orphans become our children, so that they can still be found. */
static int fork_command(struct target *target, struct js_error *error)
{
    siginfo_t info;
    bool has_children = waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (has_children && (!ARRAY_PUSH(target->earlier_children.list, getpid()) ||
                         proc_add_descendants(&target->earlier_children) < 0))
        return error_no_memory(error);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t pid = spawn_fork(SOCK_STREAM, &target->gate);
    if (pid < 0)
        return error_from_errno(error, "cannot start a process");
    if (pid == 0)
        run_command(target);
    target->is_held = true;
    target->pid = pid;
    return 0;
}

static int find_process(struct target *target, struct js_error *error)
{
    struct proc_status status;
    if (!proc_status(target->options.pid, &status) || status.has_ended)
        return error_set(error, ESRCH, "there is no process %d", (int)target->options.pid);
    target->pid = status.process;
    return 0;
}

int target_open(struct target *target, const struct target_options *options, struct js_error *error)
{
    *target = (struct target){.options = *options, .opened = clock_monotonic(), .gate = -1};
    prctl(PR_GET_CHILD_SUBREAPER, &target->was_subreaper);
    int result = catch_signals(target, error);
    if (!result && options->job)
        result = job_cgroups_find(&target->cgroups, options->job, options->config, error);
    else if (!result)
        result = options->command ? fork_command(target, error) : find_process(target, error);
    if (result < 0)
        target_close(target);
    return result;
}

static void release(struct target *target, char word)
{
    if (target->is_held)
        send(target->gate, &word, 1, MSG_NOSIGNAL);
    target->is_held = false;
}

static void reap(struct target *target)
{
    int status, failure;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != target->pid)
            continue;
        target->has_ended = true;
        target->wait_status = status;
        if (recv(target->gate, &failure, sizeof failure, MSG_DONTWAIT) == sizeof failure)
            target->exec_failure = failure;
    }
}

static void take_signals(struct target *target)
{
    struct signalfd_siginfo info;
    while (read(target->signals, &info, sizeof info) == sizeof info)
        target->was_interrupted |= info.ssi_signo != SIGCHLD;
    if (target->options.command)
        reap(target);
}

static void check_for_end(struct target *target, int64_t now)
{
    struct proc_status status;
    if (target->options.command || now - target->checked < CHECK_EVERY_MS * NS_PER_MS)
        return;
    target->checked = now;
    target->has_ended = target->options.job
                            ? !job_cgroups_exist(&target->cgroups)
                            : !proc_status(target->pid, &status) || status.has_ended;
}

/* False once the deadline has passed, or there is nothing more to wait for. */
static bool wait_once(struct target *target, struct pollfd *fds, size_t n_fds, int milliseconds,
                      int64_t deadline)
{
    int64_t left = (deadline - clock_monotonic()) / NS_PER_MS + 1;
    fds[n_fds] = (struct pollfd){.fd = target->signals, .events = POLLIN};
    if (left > 0 && !target->has_ended && !target->was_interrupted &&
        poll(fds, n_fds + 1, left < milliseconds ? (int)left : milliseconds) > 0 &&
        fds[n_fds].revents)
        take_signals(target);
    int64_t now = clock_monotonic();
    check_for_end(target, now);
    return now < deadline && !target->has_ended && !target->was_interrupted;
}

bool target_await_window(struct target *target)
{
    struct pollfd own;
    if (!target->options.after)
        return true;
    release(target, GO);
    while (wait_once(target, &own, 0, CHECK_EVERY_MS, target->opened + target->options.after))
        continue;
    return !target->has_ended && !target->was_interrupted;
}

static int list_processes(const struct target *target, struct pids *out)
{
    if (target->options.job)
        return job_cgroups_processes(&target->cgroups, out);
    if (!ARRAY_PUSH(out->list,
                    target->options.command && !target->is_held ? getpid() : target->pid))
        return -ENOMEM;
    return target->is_held ? 0 : proc_add_descendants(out);
}

int target_threads(struct target *target, struct target_threads *out, struct js_error *error)
{
    struct pids pids = {0}, tids = {0};
    int result = list_processes(target, &pids);
    pids_sort(&pids);
    out->list.count = 0;
    for (size_t i = 0; !result && i < pids.list.count; i++) {
        pid_t pid = pids.list.items[i];
        if (pid == getpid() || pids_has(&target->earlier_children, pid))
            continue;
        tids.list.count = 0;
        result = proc_list(&tids, "/proc/%d/task", (int)pid);
        for (size_t t = 0; !result && t < tids.list.count; t++)
            if (!ARRAY_PUSH(out->list, (struct target_thread){pid, tids.list.items[t]}))
                result = -ENOMEM;
    }
    free(pids.list.items);
    free(tids.list.items);
    return result < 0 ? error_no_memory(error) : 0;
}

void target_begin(struct target *target)
{
    target->began = target->ended = clock_monotonic();
    release(target, GO);
}

bool target_wait(struct target *target, struct pollfd *fds, size_t n_fds, int milliseconds)
{
    int64_t duration = target->options.duration;
    bool goes_on = wait_once(target, fds, n_fds, milliseconds,
                             duration ? target->began + duration : INT64_MAX);
    target->ended = clock_monotonic();
    return goes_on;
}

int target_failure(const struct target *target, struct js_error *error)
{
    const char *kind = target->options.job       ? "job"
                       : target->options.command ? "command"
                                                 : "process";
    if (target->options.command && target->exec_failure)
        return error_set(error, target->exec_failure, "cannot run %s: %s",
                         target->options.command[0], strerror(target->exec_failure));
    if (!target->began && target->was_interrupted)
        return error_set(error, EINTR, "interrupted before the window began");
    if (!target->began && target->has_ended)
        return error_set(error, ESRCH, "the %s ended before the window began", kind);
    return 0;
}

int target_close(struct target *target)
{
    struct pollfd own;
    release(target, CANCEL);
    if (target->options.command && target->pid)
        while (wait_once(target, &own, 0, 1000, INT64_MAX))
            continue;
    if (target->signals >= 0) {
        take_signals(target);
        close(target->signals);
    }
    if (target->gate >= 0)
        close(target->gate);
    prctl(PR_SET_CHILD_SUBREAPER, target->was_subreaper);
    restore_signals(target);
    job_cgroups_free(&target->cgroups);
    free(target->earlier_children.list.items);
    return spawn_shell_status(target->wait_status);
}
