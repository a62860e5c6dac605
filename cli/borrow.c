/* `jobstatsd borrow` finds the daemon as every verb does, and sends its connection back to us. That
 * stays open while it waits in our socket, so there is no need to receive it. */
#include "cli/borrow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/spawn.h"
#include "cli/program_names.h"
#include "cli/sibling.h"
#include "probes/perf/ring.h"

static bool can_count(void)
{
    struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                     .config = PERF_COUNT_HW_CPU_CYCLES,
                                     .disabled = true,
                                     .exclude_kernel = true,
                                     .exclude_hv = true};
    int fd = perf_open(&cycles, 0, -1);
    return fd >= 0 && close(fd) == 0;
}

static _Noreturn void ask_daemon(int channel, const char *config, const char *job)
{
    char program[PATH_MAX];
    const char *words[7] = {sibling_path(JS_DAEMON_NAME, program), "borrow"}, **next = words + 2;
    if (config) {
        *next++ = "--config";
        *next++ = config;
    }
    if (job) {
        *next++ = "--job";
        *next = job;
    }
    dup2(channel, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFD, 0);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    _exit(spawn_exec((char *const *)words));
}

int counters_borrow(const struct invocation *invocation, const char *job)
{
    int loan;
    pid_t child = can_count() ? spawn_fork(SOCK_STREAM, &loan) : -1;
    if (child == 0)
        ask_daemon(loan, cli_config_file(invocation), job);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return child > 0 ? loan : -1;
}

void counters_return(int loan)
{
    if (loan >= 0)
        close(loan);
}
