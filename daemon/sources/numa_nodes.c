#include "daemon/sources/numa_nodes.h"

#include <stdlib.h>

int numa_nodes_find(struct source *source, struct numa_nodes *nodes)
{
    int changed =
        source_glob(source, &nodes->paths, NUMA_NODE_PREFIX "[0-9]*/%s", nodes->file_name);
    if (changed <= 0)
        return changed;
    while (nodes->found.count)
        source_file_close(nodes->found.items[--nodes->found.count].file);
    for (size_t i = 0; i < nodes->paths.count; i++) {
        struct numa_node node = {0};
        const char *path = nodes->paths.items[i], *at = path + strlen(NUMA_NODE_PREFIX);
        if (!scan_word(&at, '/', node.number, sizeof node.number))
            continue;
        memcpy(node.device, node.number, sizeof node.number);
        node.file = source_file(source, SOURCE_FILE_WHOLE, "%s", path);
        if (!node.file || !ARRAY_PUSH(nodes->found, node))
            return source_no_memory(source);
    }
    return 1;
}

int numa_nodes_read(struct source *source, struct numa_nodes *nodes, const struct numa_node *node,
                    unsigned skip, struct rec_row *row)
{
    if (!source_row(source, nodes->table, node->device, row))
        return 0;
    const char *text = source_file_read(node->file);
    if (!text)
        return -errno;
    if (!scan_named(&nodes->layout, text, skip, nodes->table->type, *row))
        return source_fail(source, EBADMSG, NUMA_NODE_PREFIX "%s/%s holds no known key",
                           node->number, nodes->file_name);
    return 1;
}

void numa_nodes_free(struct numa_nodes *nodes)
{
    free(nodes->found.items);
}
