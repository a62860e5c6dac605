/* Notices at once cgroups that come and go, and processes that end. A scheduler removes a
 * job's cgroup, and all its figures, moments after its last process has ended. */
#ifndef DAEMON_CGROUP_WATCH_H
#define DAEMON_CGROUP_WATCH_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/array.h"

struct watch {
    int number; /* inotify's number for a folder, or a process's id */
    int pidfd;  /* -1 for a folder, and once the process has ended */
    bool is_process, renewed;
    bool is_quiet; /* the owner sets it, and the folder's next event clears it */
};

/* What one owner watches. Start with a zeroed one, and do not move it. */
struct watch_set {
    ARRAY(struct watch) watches;
    struct watch_set *next;
    bool is_linked;
    bool changed; /* something happened; the owner clears it */
    bool grew;    /* likewise, and it was a new folder */
    bool shrank;  /* likewise, and a folder went */
};

/* Where `ready` is -1 nothing is watched, and all the functions below do nothing. */
struct watcher {
    int ready; /* readable when there are events to take */
    int inotify;
    struct watch_set *sets;
    int failure; /* the errno of a limit that was reached, or 0 */
};

#define WATCHER_CLOSED ((struct watcher){.ready = -1, .inotify = -1})

void watcher_open(struct watcher *watcher);
void watcher_close(struct watcher *watcher);

/* Sets `changed`, `grew` and `shrank` in the sets that have had events. */
void watcher_take_events(struct watcher *watcher);

/* These add a watch, or renew it. The first returns it, until the set next changes, or NULL. */
struct watch *watch_folder(struct watcher *watcher, struct watch_set *set, const char *path);
void watch_process(struct watcher *watcher, struct watch_set *set, pid_t pid);

void watch_renew_folders(struct watch_set *set);

/* Whether the end of some process will be noticed, which needs Linux 5.3. */
bool watch_set_has_process(const struct watch_set *set);

/* Drops the watches that were not renewed since the last sweep. */
void watch_sweep(struct watcher *watcher, struct watch_set *set);
void watch_set_free(struct watcher *watcher, struct watch_set *set);

#endif
