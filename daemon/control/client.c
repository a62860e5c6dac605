#include "daemon/control/client.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/control/host_rename.h"
#include "daemon/control/one_shot.h"
#include "daemon/control/socket.h"

#define TIMEOUT (1400 * NS_PER_MS)
#define HARD_TIMEOUT_US 1600000

struct attempt {
    struct config config;
    struct js_error config_error; /* its code is 0 if the config is sound */
    const struct request *request;
    int64_t deadline;
    int version;
    size_t packet_size;
    char packet[REQUEST_MAX_SIZE];
};

static void on_hard_timeout(int number)
{
    static const char message[] = "jobstatsd: the config file or the spool does not answer\n";
    (void)number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(1);
}

static void set_hard_timeout(long microseconds)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    signal(SIGALRM, on_hard_timeout);
    struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

/* A loan lasts as long as its connection, so that goes to our caller, on standard input. */
static int pass_connection(int fd, struct js_error *error)
{
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = room,
                             .msg_controllen = sizeof room};
    struct cmsghdr *header = (struct cmsghdr *)room;
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(STDIN_FILENO, &message, 0) < 0 ? error_from_errno(error, "standard input") : 0;
}

/* The functions below return an exit status, -EAGAIN to be tried again, or another -errno. */

static int ask_daemon(struct attempt *attempt, int fd, struct js_error *error)
{
    static char reply[REPLY_MAX_SIZE + 1];
    if (send(fd, attempt->packet, attempt->packet_size, MSG_NOSIGNAL) < 0)
        return -EAGAIN;
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, clock_ms_until(attempt->deadline)) <= 0)
        return error_set(error, ETIMEDOUT,
                         "the daemon does not answer; it will get the request if it wakes");
    ssize_t size = recv(fd, reply, REPLY_MAX_SIZE, 0);
    if (size <= 0)
        return -EAGAIN;
    reply[size] = '\0';
    /* After an upgrade, the old daemon runs on until it is restarted. */
    if (attempt->version > 1 && *reply == REPLY_FAILED &&
        text_equal(reply + 1, REQUEST_NOT_UNDERSTOOD)) {
        attempt->version = 1;
        attempt->packet_size = request_encode(attempt->request, 1, attempt->packet);
        if (attempt->packet_size)
            return -EAGAIN;
    }
    set_hard_timeout(0);
    if (attempt->config_error.code)
        log_line("%s; the daemon goes by the config that it has", attempt->config_error.message);
    if (*reply != REPLY_DONE)
        return error_set(error, EIO, "%.1000s", reply + 1);
    fputs(reply + 1, stdout);
    return attempt->request->verb == VERB_BORROW ? pass_connection(fd, error) : 0;
}

static int run_one_shot(struct attempt *attempt, struct spool *spool, struct js_error *error)
{
    if (attempt->config_error.code) {
        *error = attempt->config_error;
        return -EINVAL;
    }
    if (attempt->request->verb == VERB_BORROW)
        return error_set(error, ECONNREFUSED, "no daemon is running, so none holds the counters");
    if (attempt->request->verb != VERB_STATUS) {
        spool_close(spool);
        int result = spool_open(spool, &attempt->config, true, error);
        if (result < 0 || (result = host_rename_lock_spool(spool, &attempt->config, error)) < 0)
            return result;
    }
    return one_shot_run(&attempt->config, spool, attempt->request, attempt->deadline, error);
}

static int try_once(struct attempt *attempt, struct js_error *error)
{
    struct spool spool;
    int result = spool_open(&spool, &attempt->config, false, error);
    if (!result) {
        int fd = host_rename_connect(&spool, &attempt->config, !attempt->config.states_hostname);
        if (fd >= 0) {
            result = ask_daemon(attempt, fd, error);
            close(fd);
        } else if (fd == -ECONNREFUSED) {
            result = run_one_shot(attempt, &spool, error);
        } else {
            result = error_set(error, -fd, "%s: %s", spool.path, strerror(-fd));
        }
    }
    spool_close(&spool);
    return result;
}

static int keep_trying(struct attempt *attempt, struct js_error *error)
{
    for (;;) {
        int result = try_once(attempt, error);
        if (result != -EAGAIN)
            return result;
        if (clock_steady() > attempt->deadline - 100 * NS_PER_MS)
            return error_set(error, EBUSY, "%s is held by a jobstatsd that does not answer",
                             attempt->config.spool);
        usleep(3000);
    }
}

static bool has_folder(const struct config *config, const char *host)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", config->spool, host);
    return access(path, F_OK) == 0;
}

/* Several Slurm nodes on one host have a daemon each, named with --hostname, and one hook. */
static void choose_slurm_node(struct config *config)
{
    const char *node = getenv("SLURMD_NODENAME");
    if (!node || !*node || *node == '.' || strchr(node, '/') || config->states_hostname ||
        has_folder(config, config->hostname) || !has_folder(config, node))
        return;
    config->hostname = node;
    config->states_hostname = config->hostname_is_option = true;
}

int client_run(const struct config_options *options, const struct request *request)
{
    static struct attempt attempt;
    struct js_error error;
    set_hard_timeout(HARD_TIMEOUT_US);
    attempt.request = request;
    attempt.deadline = request->sent + TIMEOUT;
    errno = 0;
    attempt.version = MESSAGE_VERSION;
    attempt.packet_size = request_encode(request, attempt.version, attempt.packet);
    if (!attempt.packet_size && errno == ENOMEM) {
        log_line("out of memory");
        return 1;
    }
    if (!attempt.packet_size) {
        log_line("the request is over %d bytes", REQUEST_MAX_SIZE);
        return 2;
    }

    /* A mistake in the file must not cut the hooks off from a daemon that is running. */
    int result = config_load(&attempt.config, options, &attempt.config_error);
    if (result < 0) {
        config_free(&attempt.config);
        result = config_locate(&attempt.config, options, &error);
    }
    if (!result)
        choose_slurm_node(&attempt.config);
    if (!result)
        result = keep_trying(&attempt, &error);
    set_hard_timeout(0);
    if (result < 0)
        log_line("%s", error.message);
    config_free(&attempt.config);
    return result < 0 ? 1 : result;
}
