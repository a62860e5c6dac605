/* One CPU's perf events, and their way from its ring into its file. */
#ifndef PROBES_SCHED_CPU_RECORDER_H
#define PROBES_SCHED_CPU_RECORDER_H

#include "probes/perf/ring.h"
#include "probes/sched/tracepoints.h"

struct channel {
    struct sched_log *log;
    struct sched_cpu *cpu;
    const struct tracepoint *tracepoints;
    struct ring ring;
    int fds[N_TRACEPOINTS]; /* the ring's own event is a slow clock, which says who is running */
    size_t n_fds;
    uint64_t n_hits, bytes, last_time;
    uint64_t lost_in_ring; /* as far as the file says so */
    bool knows_runner;
};

/* Needs the first three fields. Close it even after a failure. */
int channel_open(struct channel *channel, size_t buffer, struct js_error *error);
void channel_close(struct channel *channel);

int channel_switch(struct channel *channel, bool on, struct js_error *error);

/* Keeps the events between the log's begin and end. */
int channel_drain(struct channel *channel, struct js_error *error);

/* Once it is off: drains it, counts what was lost, and rewinds the file. */
int channel_finish(struct channel *channel, struct js_error *error);

#endif
