/* What a simulated node has, and how each of its values moves. */
#ifndef BENCH_CLUSTER_HARDWARE_H
#define BENCH_CLUSTER_HARDWARE_H

#include "bench/cluster/node.h"

enum motion {
    STILL,
    RARE,  /* it moves in one interval of eight */
    BUSY,  /* it follows the node's load */
    CLOCK, /* it follows time */
    LEVEL, /* a gauge */
};

struct habit {
    const char *type, *devices, *keys; /* patterns */
    enum motion motion;
    double size;  /* raw counts a second; or the level, or the constant */
    double noise; /* as a share of that */
    enum truth truth;
    int weight; /* in the truth; 0 if it has no part in one */
};

struct fitting {
    const char *type, *devices; /* separated by spaces; a lone number N means 0 to N - 1 */
};

/* NULL past the last. */
const struct fitting *hardware_fitting(size_t index, bool like_tacc);

/* NULL if memory ran out. */
const struct rec_type *hardware_schema(const char *type, const struct catalog *types,
                                       struct arena *memory);

const struct habit *hardware_habit(const char *type, const char *device, const char *key);

#endif
