/* Runs one source's tasks: on the main thread if they cannot block, which is far cheaper, else on
 * a thread of the source's own. A source has one task at a time, so a hung one piles nothing up. */
#ifndef DAEMON_SAMPLING_RUNNER_H
#define DAEMON_SAMPLING_RUNNER_H

#include <pthread.h>
#include <semaphore.h>

#include "daemon/config/config.h"
#include "daemon/source_api/instance.h"

enum runner_state {
    RUNNER_OFF,
    RUNNER_STARTING,
    RUNNER_OK,
    RUNNER_ABSENT,
    RUNNER_FAILING,
    RUNNER_HUNG
};

/* The main thread's view, which it may use at any time. */
struct runner {
    bool enabled;
    bool busy;         /* the source belongs to its thread */
    bool is_open;      /* as of the last task */
    bool runs_inline;  /* on the main thread, since it has shown that it cannot block */
    bool reconfigured; /* the config has changed since the source was given its own copy */
    bool wanted;       /* the sample in progress has yet to start its read */
    bool current;      /* its read belongs to the sample in progress */
    bool has_values;
    enum runner_state state;
    unsigned tasks;
    int64_t started, duration; /* of the last task */
    int64_t next_open, open_delay, next_rescan, next_poll;
    int watched;

    uint64_t reads, failures, late;
    int64_t cost; /* of all reads */

    bool has_thread;
    int done_fd; /* an eventfd, written when a task on the thread ends */
    pthread_t thread;
    sem_t go;
    atomic_bool done;
    int result;
    int64_t ended;

    struct source source;
    int64_t error_time, logged_time;
    char error[512], warning[512];
};

void runner_init(struct runner *runner, const struct source_class *class,
                 struct source_shared *shared, int done_fd);

/* For one that is not busy, and is closed. */
void runner_free(struct runner *runner);

/* Gives an idle source its settings. 1 if they differ from those that it had, 0, or -ENOMEM. */
int runner_configure(struct runner *runner, const struct source_config *config);

/* Starts tasks of an idle source. On the main thread they are over when this returns. */
void runner_start(struct runner *runner, unsigned tasks, struct job_snapshot *jobs, int64_t now);

/* True once for each start, when its tasks have ended. The source is then idle again. */
bool runner_finish(struct runner *runner);

/* The file that a busy source waits for, or "". */
char *runner_waits_for(const struct runner *runner, char out[160]);

/* Breaks off the wait for that file, if the kernel allows it. */
void runner_interrupt(struct runner *runner);

#endif
