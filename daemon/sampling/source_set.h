/* All the sources together: which to open, poll and read when, and what to do about failure. */
#ifndef DAEMON_SAMPLING_SOURCE_SET_H
#define DAEMON_SAMPLING_SOURCE_SET_H

#include "daemon/jobs/marks.h"
#include "daemon/sampling/runner.h"

struct source_set {
    struct source_shared shared;
    const struct config *config;
    struct jobs *jobs;
    struct marks *marks;
    int done_fd;  /* readable when a task has ended on a thread */
    int watch_fd; /* an epoll descriptor over those that idle sources watch */
    bool wants_sample, types_changed;
    bool is_partial; /* the sample that is being read; see daemon/jobs/partial.h */
    uint64_t late_reads;
    size_t n_active;
    struct runner *active[N_SOURCES]; /* those that are enabled, or not yet closed */
    struct runner runners[N_SOURCES];
};

/* The set is zeroed but for `config`, `jobs`, `marks`, `shared.one_shot` and `shared.command_pid`.
 * Stop it even after a failure. */
int source_set_init(struct source_set *sources, struct js_error *error);

/* Closes the sources. False if one hangs, and so still uses the set and its snapshot of jobs. */
bool source_set_stop(struct source_set *sources, int64_t timeout);

/* After the config has changed. */
void source_set_reconfigure(struct source_set *sources);

/* Opens and closes what is due, without waiting. */
void source_set_open_and_close(struct source_set *sources);

/* Waits for all tasks, for so long at most. */
void source_set_wait(struct source_set *sources, int64_t timeout);

/* Call these when done_fd and watch_fd are readable. */
void source_set_finish_tasks(struct source_set *sources);
void source_set_serve_watches(struct source_set *sources);

/* Starts the polls that are due. Returns the steady time of the next one, or 0. */
int64_t source_set_poll(struct source_set *sources);

struct sample_time {
    int64_t wall, monotonic;
};

/* Reads all sources, and waits `timeout` at most. Less, if `urgent_fd` becomes readable. Sets
 * each runner's has_values. */
struct sample_time source_set_read(struct source_set *sources, int64_t timeout, int urgent_fd);

#endif
