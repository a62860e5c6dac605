/* All the sources together: which to open, poll and read when, and what to do about failure. */
#ifndef DAEMON_SAMPLING_SOURCE_SET_H
#define DAEMON_SAMPLING_SOURCE_SET_H

#include "daemon/jobs/marks.h"
#include "daemon/sampling/runner.h"

struct crew {
    struct source_world world;
    const struct config *config;
    struct jobs *jobs;
    struct marks *marks;
    int done_fd;  /* readable when a task has ended on a thread */
    int watch_fd; /* an epoll descriptor over those that idle sources watch */
    bool wants_sample, types_changed;
    uint64_t late_reads;
    size_t n_active;
    struct runner *active[N_SOURCES]; /* those that are enabled, or not yet closed */
    struct runner runners[N_SOURCES];
};

/* The crew is zeroed but for `config`, `jobs`, `marks`, and the world's one_shot and command_pid.
 * Stop it even after a failure. */
int crew_init(struct crew *crew, struct js_error *error);

/* Closes the sources. False if one hangs, and so still uses the crew and its snapshot of jobs. */
bool crew_stop(struct crew *crew, int64_t patience);

/* After the config has changed. */
void crew_reconfigure(struct crew *crew);

/* Opens and closes what is due, without waiting. */
void crew_tend(struct crew *crew);

/* Waits for all tasks, for so long at most. */
void crew_wait(struct crew *crew, int64_t patience);

/* Call these when done_fd and watch_fd are readable. */
void crew_collect(struct crew *crew);
void crew_serve_watches(struct crew *crew);

/* Starts the polls that are due. Returns the steady time of the next one, or 0. */
int64_t crew_poll(struct crew *crew);

struct crew_moment {
    int64_t wall, monotonic;
};

/* Reads all sources, and waits `patience` at most. Less, if `hurry_fd` becomes readable. Sets
 * each runner's has_values. */
struct crew_moment crew_read(struct crew *crew, int64_t patience, int hurry_fd);

#endif
