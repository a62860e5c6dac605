/* What the index knows of each node: what it is, and when it was sampled. */
#ifndef READER_INDEX_NODES_H
#define READER_INDEX_NODES_H

#include "reader/index/index.h"

/* A period in which a node was sampled with no long gap. */
struct uptime {
    size_t node; /* its place in the list */
    struct period period;
    size_t cpus; /* 0 if its files do not say */
};

struct known_node {
    const char *name;                /* short */
    const char *cluster, *cpu_model; /* or NULL */
    int64_t last_sample;             /* 0 if none is left */
    int64_t interval;
    struct uptime latest;
};

struct known_nodes {
    ARRAY(struct known_node) list; /* in no order */
};

struct uptimes {
    ARRAY(struct uptime) list;
};

/* NULL only after a failure. They last until the next index_write_layer. */
const struct known_nodes *nodes_known(struct index *index);

/* One of those by its short name, or NULL. */
const struct known_node *nodes_find(struct index *index, const char *name);

/* Fills a zeroed list, by node and then time, with the uptimes cut to the period. Those of one
 * node never overlap. Pruning removes none. The caller frees list.items. */
void nodes_find_uptimes(struct index *index, struct period period, struct uptimes *found);

/* How long after a node's last sample its next should have reached the archive. */
static inline int64_t node_patience(int64_t interval)
{
    return GRACE + 2 * (!interval ? USUAL_INTERVAL : interval < NS_PER_DAY ? interval : NS_PER_DAY);
}

/* ---- For those who keep it up to date ---- */

/* Adds what is `seen` of a node in its `latest` uptime. */
void nodes_note(struct index *index, const struct known_node *seen);
void nodes_set_last_sample(struct index *index, const char *name, int64_t time);

/* Encodes what has changed. */
void nodes_store(struct index *index);

/* ---- kept_nodes.c ---- */

/* Notes what pruning recorded among these files of the summaries' folder. `sound`, if not NULL,
 * gets the files that were read whole. */
void nodes_read_kept(struct index *index, const struct listing *listing, struct listing *sound);

/* Records all that is known in the archive, in place of the earlier record. */
void nodes_keep(struct index *index);

#endif
