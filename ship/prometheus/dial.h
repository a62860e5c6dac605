/* Follows one raw counter from sample to sample. These are the rules of docs/correction.md, for a
 * reader that cannot look ahead: a value that may be a bad read waits until that is settled. */
#ifndef SHIP_PROMETHEUS_DIAL_H
#define SHIP_PROMETHEUS_DIAL_H

#include <stdbool.h>
#include <stdint.h>

enum {
    DIAL_PATIENCE = 3 /* samples */
};

struct dial {
    uint64_t id;    /* a hash of its device and key */
    uint64_t event; /* a hash of what it counts */
    uint64_t value, enabled, running;
    int64_t time;    /* of that value, on the meter's clock; 0 if it has none */
    double rate;     /* counts a nanosecond in the interval before, or 0 */
    uint32_t waited; /* samples since then */
    uint32_t turn;   /* the meter's, when it was last looked at */
};

struct dial_reading {
    uint64_t event, value;
    bool timed; /* the kernel may have multiplexed it */
    uint64_t enabled, running;
    int64_t time;
    unsigned width;
    double max_rate; /* counts a second; 0 for any */
    bool saturates;
};

enum dial_verdict {
    DIAL_WRAP,
    DIAL_RESET,
    DIAL_DIP,
    DIAL_DROPOUT, /* there is no count yet; a later interval will include it */
    DIAL_MULTIPLEXED,
    DIAL_UNKNOWN, /* the count is lost */
    DIAL_N_CORRECTIONS,
    DIAL_RISE,
    DIAL_FIRST
};

/* *count is what it has counted since its last value. */
enum dial_verdict dial_advance(struct dial *dial, const struct dial_reading *now, double *count);

/* The counter has begun again from 0. */
void dial_restart(struct dial *dial);

#endif
