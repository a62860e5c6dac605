/* The work is done in a child with streams of its own. A thread that hangs in the kernel keeps its
 * process from ending, and that must hold up neither our caller nor our caller's pipes. */
#include "daemon/control/one_shot.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/spawn.h"
#include "daemon/control/status.h"
#include "daemon/control/verbs.h"

#define CLOSE_TIMEOUT (100 * NS_PER_MS)

struct child {
    pid_t pid;
    int out, err; /* files in memory */
    int channel;  /* it carries one byte, the exit status, and ends with the child */
};

static int serve_request(struct sampler *sampler, const struct request *request, int64_t deadline,
                         struct js_error *error)
{
    int64_t half = (deadline - clock_steady()) / 2;
    int64_t timeout = half < REQUEST_READ_TIMEOUT ? half : REQUEST_READ_TIMEOUT;
    if (request->verb == VERB_STATUS) {
        log_to(NULL);
        source_set_read(&sampler->sources, timeout, -1);
        status_print(stdout, sampler);
        return 0;
    }
    struct ucred peer = {getppid(), geteuid(), getegid()};
    int result = verbs_apply(sampler, request, peer, error);
    if (!result)
        result = sampler_sample(sampler, timeout, -1, error);
    /* A source found that a job's id has been taken by a new run. */
    if (!result && jobs_need_sample(&sampler->jobs))
        result = sampler_sample(sampler, timeout / 4, -1, error);
    return result;
}

static _Noreturn void run_child(const struct child *child, struct sampler_setup setup,
                                const struct request *request, int64_t deadline)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(child->out, STDOUT_FILENO);
    dup2(child->err, STDERR_FILENO);
    struct sampler *sampler = NULL;
    struct js_error error;
    int result = sampler_new(&sampler, setup, &error);
    if (!result)
        result = serve_request(sampler, request, deadline, &error);
    if (result < 0)
        log_line("%s", error.message);
    fflush(stdout);
    char status = (char)(result < 0 ? 1 : result);
    if (write(child->channel, &status, 1) < 0 || (sampler && !sampler_free(sampler, CLOSE_TIMEOUT)))
        _exit(0);
    exit(0);
}

/* 1 with a byte, 0 at the channel's end, -1 at the deadline. */
static int read_status(const struct child *child, char *byte, int64_t deadline)
{
    struct pollfd channel = {child->channel, POLLIN, 0};
    return poll(&channel, 1, clock_ms_until(deadline)) > 0 ? (int)read(channel.fd, byte, 1) : -1;
}

static void reap(const struct child *child, int64_t deadline)
{
    char byte;
    int64_t soon = clock_steady() + 3 * CLOSE_TIMEOUT;
    if (read_status(child, &byte, soon < deadline ? soon : deadline) != 0)
        kill(child->pid, SIGKILL);
    for (int tries = 0; tries < 200 && waitpid(child->pid, NULL, WNOHANG) == 0; tries++)
        usleep(250);
}

static void copy_output(int from, FILE *to)
{
    char block[4096];
    off_t at = 0;
    for (ssize_t got; (got = pread(from, block, sizeof block, at)) > 0; at += got)
        fwrite(block, 1, (size_t)got, to);
}

int one_shot_run(struct config *config, struct spool *spool, const struct request *request,
                 int64_t deadline, struct js_error *error)
{
    struct child child = {.out = memfd_create("out", 0), .err = memfd_create("err", 0)};
    if (child.out < 0 || child.err < 0 || (child.pid = spawn_fork(SOCK_STREAM, &child.channel)) < 0)
        return error_set(error, ECHILD, "cannot start a process: %m");
    if (!child.pid)
        run_child(&child, (struct sampler_setup){config, spool, true, 0}, request, deadline);

    char status;
    int got_status = read_status(&child, &status, deadline);
    if (got_status < 1)
        kill(child.pid, SIGKILL);
    spool_unlock(spool);
    reap(&child, deadline);
    copy_output(child.err, stderr);
    copy_output(child.out, stdout);
    close(child.channel);
    close(child.out);
    close(child.err);
    if (got_status < 1)
        return error_set(error, EIO, "the sample %s", got_status ? "took too long" : "crashed");
    return status;
}
