/* A perf event's ring buffer, which the kernel writes and we read. */
#ifndef PROBES_PERF_RING_H
#define PROBES_PERF_RING_H

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cpulist.h"
#include "base/error.h"

/* A zeroed one is closed. */
struct ring {
    int fd; /* the event that owns it: poll this, and send others here with ring_attach */
    struct perf_event_mmap_page *control;
    size_t size;
    uint64_t head, tail;
    void *scratch;      /* for a record that wraps around */
    uint64_t lost;      /* records that found no room, as far as the kernel has said so */
    uint64_t throttled; /* times that the kernel paused an event for firing too often */
};

/* perf_event_open(2), closed on exec; it sets attr->size. A descriptor, or -errno. */
int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu);

/* Says why perf_open gave `result`, and which setting would allow it. `what` follows "cannot", and
 * `paranoid` is the highest kernel.perf_event_paranoid that permits it. Returns `result`. */
int perf_explain(int result, const char *what, int paranoid, struct js_error *error);

int perf_online_cpus(struct cpulist *cpus, struct js_error *error);

/* Maps `size` bytes, a power of two and at least a page. The ring owns `fd`, even on a failure.
 * -EPERM means that the limit on locked memory was reached: a smaller ring may fit. */
int ring_open(struct ring *ring, int fd, size_t size, struct js_error *error);
void ring_close(struct ring *ring);

/* Sends the records of another event, which is on the same CPU and clock, here. 0 or -errno. */
int ring_attach(const struct ring *ring, int fd);

/* Takes note of what the kernel has written so far; ring_peek goes no further than that. */
void ring_refresh(struct ring *ring);

/* The oldest record, whole and aligned, or NULL. It lasts until ring_pop. Records of loss and of
 * throttling are counted in the ring and never shown. */
const struct perf_event_header *ring_peek(struct ring *ring);

/* Gives the room of the record that ring_peek showed back to the kernel. */
void ring_pop(struct ring *ring);

#endif
