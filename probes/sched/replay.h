/* Follows merged events to find where each thread's time went, and who had the job's cores. */
#ifndef PROBES_SCHED_REPLAY_H
#define PROBES_SCHED_REPLAY_H

#include "base/cpulist.h"
#include "probes/sched/events.h"

enum thread_state {
    THREAD_ASLEEP,
    THREAD_WAITING,
    THREAD_RUNNING
};

struct sched_thread {
    int32_t tid;
    uint32_t name;
    bool is_member;
    bool has_inherited_name;
    bool is_unseen; /* it was not asleep, but no event says whether it ran or waited */
    uint64_t run, wait, longest_wait, runs, preemptions, migrations;

    enum thread_state state;
    bool is_blocking, is_exiting, is_presumed; /* to be waiting, from before the window */
    uint32_t cpu;
    uint64_t since;
};

/* What the threads of one name, outside the job, did on one CPU; at the end, on all the job's. */
struct sched_program {
    uint32_t name, cpu;
    int32_t tid; /* one of them */
    uint64_t run;
    uint64_t delay; /* the part of `run` in which a thread of the job waited for that CPU */
    uint64_t preemptions;
};

struct sched_core {
    bool serves_job;
    uint64_t job_run, other_run;
    uint64_t unknown; /* time in which events were lost, or a switch is missing */

    bool has_begun, knows_current;
    bool has_preempted_job; /* the current thread has */
    uint32_t current;       /* a thread's place + 1; 0 is idle */
    uint64_t since, unknown_until;
    uint64_t n_waiting, contended, contended_at; /* since `since`, and counted up to when */
};

struct sched_span {
    const struct sched_thread *thread;
    enum thread_state state;
    uint32_t cpu; /* its number */
    uint64_t begin, end;
};

struct sched_replay {
    /* Set by the caller. If the log has no members, every thread is one. */
    struct sched_log *log;
    void (*see_span)(void *context, const struct sched_span *span);
    void *context;

    ARRAY(struct sched_thread) threads;   /* at the end the members, by falling wait */
    ARRAY(struct sched_program) programs; /* at the end by falling delay */
    struct sched_core *cores;             /* as the log's CPUs */
    uint64_t counts[EVENT_OTHER + 1];
    const struct sched_thread *subject; /* of the last event; NULL if that was idle */

    uint64_t now;
    struct lookup by_tid, by_name, listed;
    uint16_t places[CPULIST_MAX]; /* of each CPU's number, + 1 */
    int result;
    struct js_error failure;
};

/* Call sched_replay_free in any case. */
int sched_replay_start(struct sched_replay *replay, struct js_error *error);
int sched_replay_event(struct sched_replay *replay, const struct sched_event *event,
                       struct js_error *error);
int sched_replay_finish(struct sched_replay *replay, struct js_error *error);
void sched_replay_free(struct sched_replay *replay);

/* The last step of sched_replay_finish. */
void sched_replay_rank(struct sched_replay *replay);

/* Why the figures cannot be relied on, or NULL. */
const char *sched_replay_doubt(const struct sched_replay *replay);

#endif
