/* Follows one raw counter from sample to sample, by the verdicts of record/counter.h. It cannot
 * look ahead as the reader does, so a value that may be a bad read waits until that is settled. */
#ifndef SHIP_PROMETHEUS_COUNTER_STATE_H
#define SHIP_PROMETHEUS_COUNTER_STATE_H

#include "record/counter.h"

struct counter_state {
    uint64_t id;    /* a hash of its device and key */
    uint64_t event; /* a hash of what it counts */
    uint64_t value, enabled, running;
    int64_t time;           /* of that value, on the registry's clock; 0 if it has none */
    double rate;            /* counts a nanosecond in the interval before, or 0 */
    uint16_t n_dropouts;    /* since then */
    uint16_t n_first_zeros; /* its readings, while they are all 0 and may be bad reads */
    uint32_t sample_number; /* when it was last looked at */
};

struct counter_sample {
    struct counter_rules rules;
    uint64_t event, value;
    uint64_t enabled, running; /* 0 unless the kernel may have multiplexed it */
    int64_t time, interval;
};

enum correction_kind {
    KIND_WRAP,
    KIND_RESET,
    KIND_DIP,
    KIND_DROPOUT, /* there is no count yet; a later interval will include it */
    KIND_MULTIPLEXED,
    KIND_UNKNOWN, /* the count is lost, or cannot be trusted */
    N_CORRECTION_KINDS,
    KIND_NONE,
    KIND_FIRST
};

/* *count is what it has counted since its last value, or NaN. */
enum correction_kind counter_state_advance(struct counter_state *state,
                                           const struct counter_sample *now, double *count);

/* The counter has begun again from 0. */
void counter_state_restart(struct counter_state *state);

#endif
