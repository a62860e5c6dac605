/* /sys/devices/system/node/nodeN/numastat:
 *
 *   numa_hit 193460335812
 *   numa_miss 12624528
 */
#include "daemon/sources/numa_nodes.h"
#include "daemon/sources/sources.h"

static int numa_open(struct source *source, void *state)
{
    struct numa_nodes *nodes = state;
    nodes->file_name = "numastat";
    int result = numa_nodes_find(source, nodes);
    if (result < 0)
        return result;
    if (!nodes->found.count)
        return source_absent(source, "the kernel has no NUMA statistics");
    nodes->table = source_table(source, "numa", NULL, 0);
    return nodes->table ? 0 : -EINVAL;
}

static int numa_read(struct source *source, void *state)
{
    struct numa_nodes *nodes = state;
    struct rec_row row;
    int result = source_should_rescan(source) ? numa_nodes_find(source, nodes) : 0;
    for (size_t i = 0; i < nodes->found.count && result >= 0; i++)
        result = numa_nodes_read(source, nodes, &nodes->found.items[i], 0, &row);
    return result < 0 ? result : 0;
}

static void numa_close(struct source *source, void *state)
{
    (void)source;
    numa_nodes_free(state);
}

const struct source_class numa_source = {
    .name = "numa",
    .about = "where pages were allocated",
    .state_size = sizeof(struct numa_nodes),
    .open = numa_open,
    .read = numa_read,
    .close = numa_close,
};
