/* One file of each NUMA node, as nodes come and go. */
#ifndef DAEMON_SOURCES_NUMA_NODES_H
#define DAEMON_SOURCES_NUMA_NODES_H

#include "daemon/common/scan.h"
#include "daemon/source_api/source.h"

struct numa_node {
    char number[12];
    struct source_file *file;
};

struct numa_nodes {
    const char *file_name;
    struct rec_rows *table;
    struct source_paths paths;
    struct scan_layout layout;
    ARRAY(struct numa_node) found;
};

int numa_nodes_find(struct source *source, struct numa_nodes *nodes);

/* Adds a row for each node, from lines of `skip` words, a key's name and its value. */
int numa_nodes_read(struct source *source, struct numa_nodes *nodes, unsigned skip);
void numa_nodes_free(struct numa_nodes *nodes);

#endif
