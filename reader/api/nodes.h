/* What js_archive_nodes and js_run_compare give, whether from the index or from the service. */
#ifndef READER_API_NODES_H
#define READER_API_NODES_H

#include "reader/index/slow_nodes.h"

struct node {
    struct js_node public; /* first: js_node_evidence goes back from it */
    const struct slow_node *slow;
    size_t n_slow;
    bool is_listed;
    struct period latest; /* what has passed of its latest intervals since it had a job */
    struct js_run *whole; /* that period, until it has been read */
};

struct js_nodes {
    ARRAY(struct node) list;
    struct node_survey survey; /* which holds most of the text */
    struct problems problems;
};

struct js_comparison {
    struct js_comparison_info info;
    ARRAY(struct js_difference) differences;
    struct arena text;
};

#endif
