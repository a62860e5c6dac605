#include "daemon/cgroup/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_WATCHES = 2048 /* of a set: a job may make cgroups of its own */
};

void watcher_open(struct watcher *watcher)
{
    watcher->ready = epoll_create1(EPOLL_CLOEXEC);
    watcher->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    struct epoll_event event = {EPOLLIN, {.fd = watcher->inotify}};
    if (watcher->ready >= 0 && watcher->inotify >= 0 &&
        epoll_ctl(watcher->ready, EPOLL_CTL_ADD, watcher->inotify, &event) == 0)
        return;
    int code = errno;
    watcher_close(watcher);
    watcher->failure = code;
}

void watcher_close(struct watcher *watcher)
{
    if (watcher->ready >= 0)
        close(watcher->ready);
    if (watcher->inotify >= 0)
        close(watcher->inotify);
    *watcher = WATCHER_CLOSED;
}

static struct watch *find(struct watch_set *set, bool is_process, int number)
{
    for (size_t i = 0; i < set->watches.count; i++)
        if (set->watches.items[i].number == number &&
            set->watches.items[i].is_process == is_process)
            return &set->watches.items[i];
    return NULL;
}

static void take_folder_event(struct watcher *watcher, const struct inotify_event *event)
{
    bool lost = event->mask & IN_Q_OVERFLOW;
    if (!lost && !(event->mask & IN_ISDIR))
        return;
    for (struct watch_set *set = watcher->sets; set; set = set->next) {
        struct watch *watch = find(set, false, event->wd);
        if (watch)
            watch->is_quiet = false;
        for (size_t i = 0; lost && i < set->watches.count; i++)
            set->watches.items[i].is_quiet = false;
        if (lost || watch) {
            set->changed = true;
            set->grew |= lost || event->mask & (IN_CREATE | IN_MOVED_TO);
            set->shrank |= lost || event->mask & (IN_DELETE | IN_MOVED_FROM);
        }
    }
}

static void take_folder_events(struct watcher *watcher)
{
    char events[4096];
    for (ssize_t size; (size = read(watcher->inotify, events, sizeof events)) > 0;) {
        struct inotify_event event;
        for (size_t at = 0; at < (size_t)size; at += sizeof event + event.len) {
            memcpy(&event, events + at, sizeof event);
            take_folder_event(watcher, &event);
        }
    }
}

/* The watch stays, so that a process that is slow to go is not watched again. */
static void take_exit(struct watcher *watcher, int pidfd)
{
    for (struct watch_set *set = watcher->sets; set; set = set->next) {
        for (size_t i = 0; i < set->watches.count; i++) {
            if (set->watches.items[i].pidfd != pidfd)
                continue;
            close(pidfd);
            set->watches.items[i].pidfd = -1;
            set->changed = true;
            return;
        }
    }
}

void watcher_take_events(struct watcher *watcher)
{
    struct epoll_event events[256];
    int count = watcher->ready < 0 ? 0 : epoll_wait(watcher->ready, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == watcher->inotify)
            take_folder_events(watcher);
        else
            take_exit(watcher, events[i].data.fd);
    }
}

/* A watch on a removed cgroup is not dropped by the kernel, and would pin its memory. */
static void release(struct watcher *watcher, const struct watch *watch)
{
    if (!watch->is_process)
        inotify_rm_watch(watcher->inotify, watch->number);
    else if (watch->pidfd >= 0)
        close(watch->pidfd);
}

static bool renew(struct watch_set *set, bool is_process, int number)
{
    struct watch *watch = find(set, is_process, number);
    if (watch)
        watch->renewed = true;
    return watch != NULL;
}

static void add(struct watcher *watcher, struct watch_set *set, struct watch watch)
{
    if (set->watches.count >= MOST_WATCHES || !ARRAY_PUSH(set->watches, watch)) {
        release(watcher, &watch);
    } else if (!set->is_linked) {
        set->is_linked = true;
        set->next = watcher->sets;
        watcher->sets = set;
    }
}

/* Not IN_MODIFY: a job that fills its limit with page cache would wake us 100 times a second. */
struct watch *watch_folder(struct watcher *watcher, struct watch_set *set, const char *path)
{
    if (watcher->ready < 0)
        return NULL;
    int number =
        inotify_add_watch(watcher->inotify, path, IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR);
    if (number < 0 && errno == ENOSPC)
        watcher->failure = errno;
    if (number >= 0 && !renew(set, false, number))
        add(watcher, set, (struct watch){number, .pidfd = -1, .renewed = true});
    return find(set, false, number);
}

void watch_renew_folders(struct watch_set *set)
{
    for (size_t i = 0; i < set->watches.count; i++)
        set->watches.items[i].renewed |= !set->watches.items[i].is_process;
}

/* Before Linux 5.3 there is only the removal of a step's cgroup to go by. */
static int open_process(pid_t pid)
{
#ifdef SYS_pidfd_open
    return (int)syscall(SYS_pidfd_open, pid, 0);
#else
    (void)pid;
    return -1;
#endif
}

void watch_process(struct watcher *watcher, struct watch_set *set, pid_t pid)
{
    if (watcher->ready < 0 || renew(set, true, pid))
        return;
    int pidfd = open_process(pid);
    if (pidfd >= 0)
        epoll_ctl(watcher->ready, EPOLL_CTL_ADD, pidfd,
                  &(struct epoll_event){EPOLLIN, {.fd = pidfd}});
    add(watcher, set, (struct watch){pid, pidfd, .is_process = true, .renewed = true});
}

bool watch_set_has_process(const struct watch_set *set)
{
    for (size_t i = 0; i < set->watches.count; i++)
        if (set->watches.items[i].pidfd >= 0)
            return true;
    return false;
}

void watch_sweep(struct watcher *watcher, struct watch_set *set)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->watches.count; i++) {
        struct watch *watch = &set->watches.items[i];
        if (!watch->renewed) {
            release(watcher, watch);
            continue;
        }
        watch->renewed = false;
        set->watches.items[kept++] = *watch;
    }
    set->watches.count = kept;
}

void watch_set_free(struct watcher *watcher, struct watch_set *set)
{
    for (size_t i = 0; i < set->watches.count; i++)
        release(watcher, &set->watches.items[i]);
    free(set->watches.items);
    struct watch_set **link = &watcher->sets;
    while (*link && *link != set)
        link = &(*link)->next;
    if (*link)
        *link = set->next;
    *set = (struct watch_set){0};
}
