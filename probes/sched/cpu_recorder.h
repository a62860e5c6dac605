/* One CPU's perf events, and their way from its ring into its file. */
#ifndef PROBES_SCHED_CPU_RECORDER_H
#define PROBES_SCHED_CPU_RECORDER_H

#include "probes/perf/ring.h"
#include "probes/sched/tracepoints.h"

struct cpu_recorder {
    struct sched_log *log;
    struct sched_cpu *cpu;
    const struct tracepoint *tracepoints;
    struct ring ring;
    int fds[N_TRACEPOINTS]; /* the ring's own event is a slow clock, which says who is running */
    size_t n_fds;
    uint64_t n_hits, bytes, last_time;
    uint64_t lost_in_ring; /* as far as the file says so */
    uint64_t earlier_tail; /* the ring's, when it was last looked at */
    bool may_have_filled;
    bool knows_current;
};

/* Needs the first three fields. Close it even after a failure. */
int cpu_recorder_open(struct cpu_recorder *recorder, size_t buffer, struct js_error *error);
void cpu_recorder_close(struct cpu_recorder *recorder);

int cpu_recorder_switch(struct cpu_recorder *recorder, bool on, struct js_error *error);

/* Keeps the events between the log's begin and end. */
int cpu_recorder_drain(struct cpu_recorder *recorder, struct js_error *error);

/* Once it is off: drains it, counts what was lost, and rewinds the file. */
int cpu_recorder_finish(struct cpu_recorder *recorder, struct js_error *error);

#endif
