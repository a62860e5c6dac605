/* Naming the nodes that were slow in many trials. docs/nodes.md gives the method. */
#ifndef READER_INDEX_SLOW_NODES_H
#define READER_INDEX_SLOW_NODES_H

#include "reader/index/peers.h"

struct slow_node {
    uint32_t host;
    struct js_node_evidence evidence;
};

/* A zeroed one is empty. */
struct node_survey {
    struct shares shares;         /* its first hosts are those of nodes_known */
    ARRAY(struct slow_node) slow; /* by host and measure */
};

/* The period up to a time in which nodes are compared, unless another is asked for. */
struct period survey_usual_period(const struct index *index, int64_t until);

/* It summarizes nothing. Unless it `compares`, it only finds the shares. */
void survey_make(struct index *index, const struct view *view, struct period period, bool compares,
                 struct node_survey *survey);
void survey_free(struct node_survey *survey);

#endif
