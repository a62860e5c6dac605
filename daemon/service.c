#include "daemon/service.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/control/host_rename.h"
#include "daemon/control/server.h"
#include "daemon/notify.h"

#define LOCK_TIMEOUT (3 * NS_PER_SECOND)
#define OPEN_TIMEOUT (500 * NS_PER_MS)
#define COMMAND_OPEN_TIMEOUT (5 * NS_PER_SECOND)
#define CLOSE_TIMEOUT NS_PER_SECOND
#define LEAST_READ_TIMEOUT (200 * NS_PER_MS)
#define MOST_READ_TIMEOUT (2 * NS_PER_SECOND)

/* In the order in which they are served. */
enum event {
    EVENT_TASK_DONE,
    EVENT_TICK,
    EVENT_WATCH,
    EVENT_REQUEST,
    EVENT_SIGNAL,
    N_EVENTS
};

struct service {
    const struct service_options *options;
    struct config config;
    struct spool spool;
    struct sampler *sampler;
    struct control control;
    struct notify notify;
    int events, timer, signals;
    bool stopping;
};

/* The timer stays on multiples of the interval, and tells when the clock is set. */
static int arm_timer(struct service *service)
{
    int64_t interval = service->config.interval;
    struct itimerspec schedule = {.it_interval = clock_timespec(interval),
                                  .it_value =
                                      clock_timespec((clock_wall() / interval + 1) * interval)};
    return timerfd_settime(service->timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &schedule,
                           NULL);
}

static void tick(struct service *service)
{
    uint64_t ticks;
    if (read(service->timer, &ticks, sizeof ticks) < 0) {
        if (errno == ECANCELED)
            arm_timer(service);
        return;
    }
    service->sampler->losses.missed += ticks - 1;
    service->sampler->may_be_partial = false;
    /* A busy command can keep its own sampler waiting for a CPU. */
    int64_t timeout =
        service->options->command_pid ? MOST_READ_TIMEOUT : service->config.interval / 2;
    timeout = timeout < LEAST_READ_TIMEOUT  ? LEAST_READ_TIMEOUT
              : timeout > MOST_READ_TIMEOUT ? MOST_READ_TIMEOUT
                                            : timeout;
    struct js_error error;
    sampler_sample(service->sampler, timeout, service->control.ready, &error);
}

static int check_reloadable(const struct config *old, struct config *new, struct js_error *error)
{
    /* If the kernel has another name by now, that too waits for a restart. */
    if (!old->states_hostname && !new->states_hostname &&
        !(new->hostname = arena_strdup(&new->memory, old->hostname)))
        return error_no_memory(error);
    const char *fixed = !text_equal(old->spool, new->spool)         ? "spool"
                        : !text_equal(old->root, new->root)         ? "root"
                        : !text_equal(old->hostname, new->hostname) ? "hostname"
                                                                    : NULL;
    return fixed ? error_set(error, EINVAL, "a new %s needs a restart", fixed) : 0;
}

static void reload(struct service *service)
{
    struct config fresh;
    struct js_error error;
    notify_send(&service->notify, "RELOADING=1");
    if (config_load(&fresh, service->options->config, &error) < 0 ||
        check_reloadable(&service->config, &fresh, &error) < 0) {
        log_line("%s; the old config stays in force", error.message);
        config_free(&fresh);
    } else {
        config_free(&service->config);
        service->config = fresh;
        sampler_reconfigure(service->sampler);
        arm_timer(service);
        log_line("config reloaded");
    }
    notify_send(&service->notify, "READY=1");
}

static void take_signal(struct service *service)
{
    struct signalfd_siginfo signal;
    /* A scheduler signals all of a job's processes, and a command's last sample is still wanted. */
    if (read(service->signals, &signal, sizeof signal) != sizeof signal ||
        service->options->command_pid)
        return;
    if (signal.ssi_signo == SIGHUP)
        reload(service);
    else
        service->stopping = true;
}

/* Does what is due, and returns how many milliseconds the loop may then sleep. */
static int do_due_work(struct service *service)
{
    struct sampler *sampler = service->sampler;
    struct js_error error;
    int64_t wake = source_set_poll(&sampler->sources), alive = notify_alive(&service->notify);
    if (sampler->sources.wants_sample || jobs_need_sample(&sampler->jobs)) {
        sampler_sample(sampler, REQUEST_READ_TIMEOUT, -1, &error);
        return 0;
    }
    if (!wake || (alive && alive < wake))
        wake = alive;
    return wake ? clock_ms_until(wake) : -1;
}

static void serve(struct service *service)
{
    struct source_set *sources = &service->sampler->sources;
    while (!service->stopping) {
        struct epoll_event events[N_EVENTS];
        bool happened[N_EVENTS] = {0};
        int count = epoll_wait(service->events, events, N_EVENTS, do_due_work(service));
        for (int i = 0; i < count; i++)
            happened[events[i].data.u32] = true;
        if (happened[EVENT_TASK_DONE])
            source_set_finish_tasks(sources);
        if (happened[EVENT_TICK])
            tick(service);
        if (happened[EVENT_WATCH])
            source_set_serve_watches(sources);
        if (happened[EVENT_REQUEST])
            control_serve(&service->control);
        if (happened[EVENT_SIGNAL])
            take_signal(service);
        service->stopping |= service->options->command_pid && !service->sampler->jobs.open.count;
    }
}

static int open_events(struct service *service, const sigset_t *signals, struct js_error *error)
{
    service->events = epoll_create1(EPOLL_CLOEXEC);
    service->timer = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    service->signals = signalfd(-1, signals, SFD_NONBLOCK | SFD_CLOEXEC);
    const int fds[N_EVENTS] = {[EVENT_TASK_DONE] = service->sampler->sources.done_fd,
                               [EVENT_TICK] = service->timer,
                               [EVENT_WATCH] = service->sampler->sources.watch_fd,
                               [EVENT_REQUEST] = service->control.ready,
                               [EVENT_SIGNAL] = service->signals};
    for (uint32_t i = 0; i < N_EVENTS; i++) {
        struct epoll_event event = {EPOLLIN, {.u32 = i}};
        if (epoll_ctl(service->events, EPOLL_CTL_ADD, fds[i], &event) < 0)
            return error_from_errno(error, "cannot start");
    }
    return 0;
}

/* A one-shot verb holds the lock for a moment. A daemon keeps it, and listens. */
static int claim_spool(struct service *service, struct js_error *error)
{
    int result = spool_open(&service->spool, &service->config, true, error);
    int64_t deadline = clock_steady() + LOCK_TIMEOUT;
    while (!result && (result = host_rename_lock_spool(&service->spool, &service->config, error)) ==
                          -EWOULDBLOCK) {
        int other = host_rename_connect(&service->spool, &service->config, false);
        if (other >= 0)
            close(other);
        if (other != -ECONNREFUSED || clock_steady() > deadline)
            return error_set(error, EALREADY, "another jobstatsd is already running on %s",
                             service->spool.path);
        usleep(10000);
        result = 0;
    }
    return result;
}

/* The working folder stays, since the config's path may be relative. */
static int detach(struct service *service, struct js_error *error)
{
    if (daemon(1, 0) < 0)
        return error_from_errno(error, "cannot detach");
    log_to_syslog(LOG_NOTICE);
    self_follow_fork(&service->sampler->self);
    return 0;
}

/* Takes the first sample of `jobstats run`, and tells it to let the command go. */
static int begin_command(struct service *service, struct js_error *error)
{
    struct sampler *sampler = service->sampler;
    /* No source may miss it: hardware counters follow only the children born after they open. */
    source_set_wait(&sampler->sources, COMMAND_OPEN_TIMEOUT);
    if (!sampler->jobs.open.count)
        return error_set(error, EIO, "cannot follow the command: %s",
                         sampler->sources.runners[INDEX_OF_command_source].error);
    int result = sampler_sample(sampler, MOST_READ_TIMEOUT, -1, error);
    if (!result && write(STDIN_FILENO, "", 1) < 0)
        return error_from_errno(error, "standard input");
    return result;
}

static int start_sources(struct service *service, struct js_error *error)
{
    /* The report of `jobstats run` says what is missing; the terminal is the command's. */
    if (service->options->command_pid)
        log_to(NULL);
    source_set_open_and_close(&service->sampler->sources);
    source_set_wait(&service->sampler->sources, OPEN_TIMEOUT);
    int result = service->options->command_pid ? begin_command(service, error) : 0;
    if (result < 0)
        log_to(stderr);
    malloc_trim(0);
    return result;
}

static int start_and_serve(struct service *service, const sigset_t *signals, struct js_error *error)
{
    int result = control_open(&service->control, service->sampler, error);
    if (!result && service->options->background)
        result = detach(service, error);
    if (!result)
        result = open_events(service, signals, error);
    if (!result)
        result = start_sources(service, error);
    if (!result) {
        arm_timer(service);
        notify_open(&service->notify);
        notify_send(&service->notify, "READY=1");
        serve(service);
        notify_send(&service->notify, "STOPPING=1");
        notify_close(&service->notify);
    }
    control_close(&service->control);
    return result;
}

int service_run(const struct service_options *options)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    struct service service = {.options = options, .spool = SPOOL_CLOSED};
    struct sampler_setup setup = {&service.config, &service.spool, false, options->command_pid};
    struct js_error error;
    int result = config_load(&service.config, options->config, &error);
    if (options->command_pid)
        service.config.limits.max_size = service.config.limits.min_free = 0;
    if (!result)
        result = claim_spool(&service, &error);
    if (!result)
        result = sampler_new(&service.sampler, setup, &error);
    if (!result)
        result = start_and_serve(&service, &signals, &error);
    if (result == -EALREADY && options->background)
        result = 0;
    if (result < 0)
        log_line("%s", error.message);

    /* A thread that hangs in the kernel would keep the lock from the next daemon. */
    spool_unlock(&service.spool);
    if (service.sampler && !sampler_free(service.sampler, CLOSE_TIMEOUT))
        _exit(result < 0);
    spool_close(&service.spool);
    config_free(&service.config);
    return result < 0;
}
