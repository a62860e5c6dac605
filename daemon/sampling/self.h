/* The type `jobstatsd`: what the daemon itself costs, and what it has failed to record. */
#ifndef DAEMON_SAMPLING_SELF_H
#define DAEMON_SAMPLING_SELF_H

#include "record/catalog.h"
#include "record/rows.h"

/* Since the host booted, through restarts. */
struct loss_counts {
    uint64_t missed;    /* ticks that passed while the daemon was held up */
    uint64_t lost;      /* samples that could not be written */
    uint64_t late;      /* reads of a source that a sample had to leave out */
    uint64_t lost_last; /* since the last sample that was written */
};

struct self {
    struct rec_rows table;
    int statm; /* -1 if the process is too short-lived to be worth measuring */
    int keys[5];
    uint64_t page_size;
    uint64_t cpu_time, resident; /* microseconds and bytes, as of the last read */
};

/* False if memory ran out. Close it either way. */
bool self_open(struct self *self, const struct catalog *catalog, struct arena *arena,
               bool one_shot);
void self_follow_fork(struct self *self); /* in the child */
void self_close(struct self *self);

void self_read(struct self *self, const struct loss_counts *losses);

#endif
