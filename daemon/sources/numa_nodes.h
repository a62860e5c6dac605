/* One file of each NUMA node, as nodes come and go. */
#ifndef DAEMON_SOURCES_NUMA_NODES_H
#define DAEMON_SOURCES_NUMA_NODES_H

#include "daemon/common/scan.h"
#include "daemon/source_api/source.h"

#define NUMA_NODE_PREFIX "/sys/devices/system/node/node"

struct numa_node {
    char number[12];
    char device[16]; /* its number, unless the source gives it another name */
    struct source_file *file;
};

struct numa_nodes {
    const char *file_name;
    struct rec_rows *table;
    struct source_paths paths;
    struct scan_layout layout;
    ARRAY(struct numa_node) found;
};

/* 1 if the nodes have changed, 0 if not, or -errno. */
int numa_nodes_find(struct source *source, struct numa_nodes *nodes);

/* Adds a node's row, from lines of `skip` words, a key's name and its value. Returns 1, or 0 if the
 * node is not wanted. A sum that lacks a node would be wrong, so let one failure fail all. */
int numa_nodes_read(struct source *source, struct numa_nodes *nodes, const struct numa_node *node,
                    unsigned skip, struct rec_row *row);
void numa_nodes_free(struct numa_nodes *nodes);

#endif
