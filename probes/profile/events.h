/* The sampling events, one for each thread that we attach and each CPU, and a ring for each CPU.
 * (The kernel lets children inherit only events that are bound to a CPU.) */
#ifndef PROBES_PROFILE_EVENTS_H
#define PROBES_PROFILE_EVENTS_H

#include <sys/resource.h>

#include "probes/perf/ring.h"
#include "probes/profile/profile.h"

struct event_totals {
    uint64_t count, enabled, running, lost;
};

struct events {
    struct perf_event_attr attr;
    ARRAY(struct cpu_ring) rings;
    ARRAY(struct pollfd) open;
    int ready;         /* readable after each sample, or at most 1,000 times a second and CPU */
    int64_t fill_time; /* how soon a busy CPU fills its ring */
    struct event_totals closed;
    struct rlimit old_files;
};

/* Chooses the event and maps the rings. Close it even after a failure. */
int events_open(struct events *events, const struct profile_options *options, bool from_exec,
                struct js_error *error);
void events_close(struct events *events);

/* -ESRCH if the thread has gone, -EACCES if it is not ours to watch. */
int events_attach(struct events *events, pid_t tid, struct js_error *error);

/* Closes those whose threads, with all their descendants, have ended. */
void events_sweep(struct events *events);

/* Passes on what has been written, in order of time across the CPUs. */
typedef int events_fn(void *context, uint32_t cpu, const struct perf_event_header *record);
int events_drain(struct events *events, events_fn *take, void *context);

/* Closes them all. What they wrote can still be drained. */
void events_stop(struct events *events);

/* Sets the profile's facts about the events, once they are stopped and drained. */
void events_describe(const struct events *events, struct profile *profile);

#endif
