/* Each run is a child, so that what stays on the node is small and holds no secret, and so that a
 * change to the config takes effect by itself. */
#include "ship/watch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "ship/pass.h"
#include "ship/spool/clock.h"
#include "ship/spool/folder.h"

#define LOCK_FILE ".ship-watch"

enum {
    FIRST_BACK_OFF_MS = 2000,
    UNWATCHED_POLL_MS = 1000
};

struct watcher {
    const struct ship_options *options;
    struct ship_config config;
    struct folder spool;
    int lock, changes; /* the latter is -1 where the kernel will not watch */
};

static bool run_child(const struct watcher *watcher)
{
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(watcher->lock);
        _exit(ship_run(watcher->options, true));
    }
    int status = 1;
    if (child < 0)
        log_line("cannot start a process: %m");
    else if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
        log_line("a run was ended by signal %d", WTERMSIG(status));
    return status == 0;
}

/* Until a job ends, or for so long. */
static void await_request(const struct watcher *watcher, int64_t wait)
{
    char events[4096];
    int64_t deadline = clock_ms(CLOCK_BOOTTIME) + wait;
    while (unlinkat(watcher->spool.fd, SPOOL_SHIP_NOW, 0) < 0 &&
           (wait = deadline - clock_ms(CLOCK_BOOTTIME)) > 0) {
        wait = watcher->changes < 0 && wait > UNWATCHED_POLL_MS ? UNWATCHED_POLL_MS : wait;
        if (poll(&(struct pollfd){watcher->changes, POLLIN, 0}, 1, (int)wait) > 0)
            (void)!read(watcher->changes, events, sizeof events);
    }
}

/* False if the spool has been removed or moved, so that cron starts a watcher on the new one. */
static bool refresh(struct watcher *watcher)
{
    struct ship_config fresh;
    struct js_error error;
    struct stat spool, lock;
    bool same = true;
    if (ship_config_load(&fresh, watcher->options, &error) == 0) {
        watcher->config.period = fresh.period;
        same = stat(fresh.spool, &spool) == 0 && spool.st_ino == watcher->spool.status.st_ino &&
               spool.st_dev == watcher->spool.status.st_dev;
    }
    ship_config_free(&fresh);
    return same && fstat(watcher->lock, &lock) == 0 && lock.st_nlink;
}

static int watch(struct watcher *watcher, struct js_error *error)
{
    watcher->changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watcher->changes >= 0 &&
        inotify_add_watch(watcher->changes, watcher->spool.path, IN_CREATE) < 0) {
        close(watcher->changes);
        watcher->changes = -1;
    }
    for (int64_t back_off = 0; refresh(watcher);) {
        int64_t period = 1000 * watcher->config.period;
        int64_t wait = period - (clock_ms(CLOCK_REALTIME) + ship_turn_within(period)) % period;
        if (back_off && back_off < period)
            wait = back_off + ship_turn_within(back_off);
        await_request(watcher, wait);
        back_off = run_child(watcher) ? 0
                   : !back_off        ? FIRST_BACK_OFF_MS
                                      : back_off << (back_off < period);
    }
    return error_set(error, ESTALE, "%s is no longer the spool", watcher->spool.path);
}

/* The working folder stays, since the config's path may be relative. */
static int detach(struct js_error *error)
{
    if (daemon(1, 0) < 0)
        return error_from_errno(error, "cannot detach");
    log_to_syslog(LOG_WARNING);
    return 0;
}

static int claim(struct watcher *watcher, struct js_error *error)
{
    watcher->lock = folder_lock(&watcher->spool, LOCK_FILE, error);
    if (watcher->lock == -EWOULDBLOCK)
        return error_set(error, EALREADY, "another jobstats-ship is already watching %s",
                         watcher->spool.path);
    return watcher->lock < 0 ? watcher->lock : 0;
}

int ship_watch(const struct ship_options *options, bool background)
{
    struct watcher watcher = {.options = options, .spool.fd = -1};
    struct js_error error;
    int result = ship_config_load(&watcher.config, options, &error);
    if (!result)
        result = folder_open(&watcher.spool, NULL, watcher.config.spool, &error);
    if (!result)
        result = claim(&watcher, &error);
    if (!result && background)
        result = detach(&error);
    if (!result)
        result = watch(&watcher, &error);
    bool is_failure = result != -EALREADY || !background;
    if (is_failure)
        log_line("%s", error.message);
    folder_close(&watcher.spool);
    ship_config_free(&watcher.config);
    return is_failure;
}
