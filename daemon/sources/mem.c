/* /sys/devices/system/node/nodeN/meminfo:
 *
 *   Node 0 MemTotal:        3742148 kB
 *   Node 0 MemFree:          225472 kB
 *
 * A kernel without NUMA has only /proc/meminfo, which then stands for node 0. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "daemon/sources/numa_nodes.h"
#include "daemon/sources/sources.h"

enum {
    NODES_PER_GPU = 8 /* on Grace: its own, and then one for each MIG instance */
};

/* The huge pages of one size on one node. meminfo has only those of the default size. */
struct huge_pool {
    size_t node;   /* its place among those found */
    uint64_t size; /* of a page, in KB */
    uint64_t pages;
    struct source_file *all, *unused;
};

struct mem {
    struct numa_nodes nodes;
    struct source_file *whole_host;
    struct source_paths pool_paths, gpu_paths;
    ARRAY(struct huge_pool) pools;
    bool knows_pools;
    bool may_have_gpus; /* some node has no CPUs, and no GPU has claimed it yet */
    int default_pages, huge_used, huge_free; /* keys, or -1 */
};

static int mem_open(struct source *source, void *state)
{
    struct mem *mem = state;
    mem->nodes.file_name = "meminfo";
    mem->nodes.table = source_table(source, "mem", NULL, 0);
    mem->whole_host = source_file(source, SOURCE_FILE_WHOLE, "/proc/meminfo");
    if (!mem->nodes.table || !mem->whole_host)
        return -EINVAL;
    mem->default_pages = rec_key_index(mem->nodes.table->type, "HugePages_Total");
    mem->huge_used = rec_key_index(mem->nodes.table->type, "HugeUsed");
    mem->huge_free = rec_key_index(mem->nodes.table->type, "HugeFree");
    return 0;
}

static bool value_of(const char *text, const char *label, uint64_t *value)
{
    for (; *text; text = scan_next_line(text))
        if (scan_literal(&text, label))
            return scan_u64(&text, value);
    return false;
}

static void set_key(const struct rec_rows *table, struct rec_row row, const char *name,
                    uint64_t value)
{
    int key = rec_key_index(table->type, name);
    if (key >= 0)
        rec_row_set(row, (size_t)key, value);
}

/* ---- Huge pages ---- */

static int add_pools(struct source *source, struct mem *mem, size_t node, const char *folder)
{
    int result = source_glob(source, &mem->pool_paths, "%s/hugepages/hugepages-*kB", folder);
    for (size_t i = 0; result >= 0 && i < mem->pool_paths.count; i++) {
        const char *path = mem->pool_paths.items[i];
        struct huge_pool pool = {
            .node = node,
            .size = strtoull(strrchr(path, '-') + 1, NULL, 10),
            .all = source_file(source, SOURCE_FILE_WHOLE, "%s/nr_hugepages", path),
            .unused = source_file(source, SOURCE_FILE_WHOLE, "%s/free_hugepages", path),
        };
        if (!pool.all || !pool.unused || !ARRAY_PUSH(mem->pools, pool))
            return source_no_memory(source);
    }
    return result;
}

static int find_pools(struct source *source, struct mem *mem)
{
    while (mem->pools.count) {
        const struct huge_pool *pool = &mem->pools.items[--mem->pools.count];
        source_file_close(pool->all);
        source_file_close(pool->unused);
    }
    int result = mem->nodes.found.count ? 0 : add_pools(source, mem, 0, "/sys/kernel/mm");
    for (size_t i = 0; i < mem->nodes.found.count && result >= 0; i++) {
        char folder[64];
        snprintf(folder, sizeof folder, NUMA_NODE_PREFIX "%s", mem->nodes.found.items[i].number);
        result = add_pools(source, mem, i, folder);
    }
    mem->knows_pools = result >= 0;
    return result;
}

/* Most pools are empty for good, so those are looked at only now and then. */
static void add_huge_pages(struct source *source, struct mem *mem, size_t node, struct rec_row row)
{
    if (mem->default_pages < 0 || mem->huge_used < 0 || mem->huge_free < 0)
        return;
    bool has_pages = row.present[mem->default_pages] && row.values[mem->default_pages];
    bool reads_all = has_pages || source_should_rescan(source);
    if (has_pages && !mem->pools.count)
        return;
    uint64_t used = 0, unused = 0;
    for (size_t i = 0; i < mem->pools.count; i++) {
        struct huge_pool *pool = &mem->pools.items[i];
        uint64_t pages_unused = 0;
        if (pool->node != node || !(reads_all || pool->pages))
            continue;
        if (!source_file_u64(pool->all, &pool->pages) ||
            (pool->pages && !source_file_u64(pool->unused, &pages_unused)))
            return;
        used += pool->size * (pool->pages > pages_unused ? pool->pages - pages_unused : 0);
        unused += pool->size * pages_unused;
    }
    rec_row_set(row, (size_t)mem->huge_used, used);
    rec_row_set(row, (size_t)mem->huge_free, unused);
}

/* ---- Nodes that are a GPU's memory ---- */

static bool has_cpus(struct source *source, const struct numa_node *node)
{
    uint64_t first;
    const char *at = source_read(source, NUMA_NODE_PREFIX "%s/cpulist", node->number);
    return at && scan_u64(&at, &first);
}

/* Other memory has no CPUs either, such as HBM and CXL. So only the driver can tell, in
 * /proc/driver/nvidia/gpus/0004:05:00.0/numa_status, and it may be loaded late:
 *
 *   Node:      255 */
static int name_gpu_nodes(struct source *source, struct mem *mem)
{
    int result = source_glob(source, &mem->gpu_paths, "/proc/driver/nvidia/gpus/*/numa_status");
    mem->may_have_gpus = false;
    for (size_t i = 0; i < mem->nodes.found.count; i++) {
        struct numa_node *node = &mem->nodes.found.items[i];
        uint64_t number, first;
        if (!text_to_u64(node->device, &number) || has_cpus(source, node))
            continue;
        bool is_gpu = false;
        for (size_t j = 0; j < mem->gpu_paths.count && !is_gpu; j++) {
            const char *text = source_read(source, "%s", mem->gpu_paths.items[j]);
            is_gpu = text && value_of(text, "Node:", &first) && number >= first &&
                     number - first < NODES_PER_GPU;
        }
        if (is_gpu)
            snprintf(node->device, sizeof node->device, "gpu%.11s", node->number);
        mem->may_have_gpus |= !is_gpu;
    }
    return result;
}

/* ---- Reading ---- */

static int read_whole_host(struct source *source, struct mem *mem)
{
    struct rec_rows *table = mem->nodes.table;
    const char *text = source_file_read(mem->whole_host);
    if (!text)
        return -errno;
    uint64_t total, unused, buffers, cached, swap_cached;
    if (!value_of(text, "MemTotal:", &total) || !value_of(text, "MemFree:", &unused))
        return source_fail(source, EBADMSG, "/proc/meminfo lacks MemTotal or MemFree");
    struct rec_row row;
    if (!source_row(source, table, "0", &row))
        return 0;
    scan_named(&mem->nodes.layout, text, 0, table->type, row);

    /* The two keys that only a node's file has, as the kernel works them out. */
    if (total >= unused)
        set_key(table, row, "MemUsed", total - unused);
    if (value_of(text, "Buffers:", &buffers) && value_of(text, "Cached:", &cached) &&
        value_of(text, "SwapCached:", &swap_cached))
        set_key(table, row, "FilePages", buffers + cached + swap_cached);
    add_huge_pages(source, mem, 0, row);
    return 0;
}

static int rescan(struct source *source, struct mem *mem)
{
    int result = numa_nodes_find(source, &mem->nodes);
    if (result) {
        mem->knows_pools = false;
        mem->may_have_gpus = true;
    }
    if (result >= 0 && !mem->knows_pools)
        result = find_pools(source, mem);
    return result >= 0 && mem->may_have_gpus ? name_gpu_nodes(source, mem) : result;
}

static int mem_read(struct source *source, void *state)
{
    struct mem *mem = state;
    int result = source_should_rescan(source) ? rescan(source, mem) : 0;
    if (result >= 0 && !mem->nodes.found.count)
        return read_whole_host(source, mem);
    for (size_t i = 0; i < mem->nodes.found.count && result >= 0; i++) {
        struct rec_row row;
        result = numa_nodes_read(source, &mem->nodes, &mem->nodes.found.items[i], 2, &row);
        if (result > 0)
            add_huge_pages(source, mem, i, row);
    }
    return result < 0 ? result : 0;
}

static void mem_close(struct source *source, void *state)
{
    struct mem *mem = state;
    (void)source;
    numa_nodes_free(&mem->nodes);
    free(mem->pools.items);
}

const struct source_class mem_source = {
    .name = "mem",
    .about = "memory of each NUMA node",
    .state_size = sizeof(struct mem),
    .open = mem_open,
    .read = mem_read,
    .close = mem_close,
};
