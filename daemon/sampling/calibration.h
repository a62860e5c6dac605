/* The outcome of `jobstats calibrate`: its file in the spool, and the type that records it. */
#ifndef DAEMON_SAMPLING_CALIBRATION_H
#define DAEMON_SAMPLING_CALIBRATION_H

#include <stdio.h>

#include "daemon/sampling/source_set.h"

enum check {
    CHECK_FLOPS,
    CHECK_VECTOR_FLOPS,
    CHECK_TRAFFIC,
    N_CHECKS
};

/* Bits of an error. Records hold them. */
enum {
    COUNTS_TOO_LITTLE = 1,
    COUNTS_TOO_MUCH = 2
};

struct checked_table {
    uint64_t digest; /* of the events that were checked; 0 if none were */
    unsigned error;
};

struct calibration {
    char path[PATH_MAX];
    char cpu[512]; /* this node's; a file from any other is passed over */
    uint64_t peak_flops, core_flops, peak_bandwidth; /* all 0 if they are not known */
    struct checked_table checks[N_CHECKS];
    struct rec_rows table;
};

/* Fills a zeroed one, and loads the file. False if memory ran out. */
bool calibration_open(struct calibration *calibration, const struct source_set *sources,
                      const struct rec_header *header, struct arena *arena);
void calibration_close(struct calibration *calibration);

void calibration_load(struct calibration *calibration);
int calibration_save(const struct calibration *calibration, struct js_error *error);

const struct runner *calibration_runner(const struct source_set *sources, enum check check);

/* Of the events that are being counted; 0 if none are. */
uint64_t calibration_digest(const struct source_set *sources, enum check check);

/* Fills the table, with only the checks whose events are the same today. False if the node has no
 * outcome. */
bool calibration_read(struct calibration *calibration, const struct source_set *sources);

/* Its line of `jobstatsd status`, if there is an outcome. */
void calibration_print(FILE *out, const struct calibration *calibration,
                       const struct source_set *sources);

#endif
