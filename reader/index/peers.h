/* Comparing each node with its peers in a job or an array. docs/nodes.md gives the method. */
#ifndef READER_INDEX_PEERS_H
#define READER_INDEX_PEERS_H

#include "reader/index/nodes.h"
#include "reader/index/shares.h"

enum node_measure {
    MEASURE_CLOCK_RATE,
    MEASURE_THROTTLING,
    MEASURE_GPU_THROTTLING,
    MEASURE_TASK_SPEED,
    MEASURE_INSTRUCTION_RATE,
    N_NODE_MEASURES
};

/* A node is worse than its peers below this ratio. */
#define WORSE_BELOW 0.95

/* One node in one job or array. */
struct node_trial {
    uint32_t host, run; /* of an array, its last task there */
    enum node_measure measure;
    float ratio; /* its speed over the median of its peers' */

    /* For the node's being slow. If it is like its peers, this is at most 1 on average. */
    float odds;
};

struct node_trials {
    ARRAY(struct node_trial) list;
};

/* The first hosts of `shares` are the `nodes`. False if memory ran out. */
bool peers_compare(const struct shares *shares, const struct known_nodes *nodes,
                   struct node_trials *trials);

#endif
