/* /sys/devices/system/node/nodeN/meminfo:
 *
 *   Node 0 MemTotal:        3742148 kB
 *   Node 0 MemFree:          225472 kB
 *
 * A kernel without NUMA has only /proc/meminfo, which then stands for node 0. */
#include "daemon/sources/numa_nodes.h"
#include "daemon/sources/sources.h"

struct mem {
    struct numa_nodes nodes;
    struct source_file *whole_host;
};

static int mem_open(struct source *source, void *state)
{
    struct mem *mem = state;
    mem->nodes.file_name = "meminfo";
    mem->nodes.table = source_table(source, "mem", NULL, 0);
    mem->whole_host = source_file(source, SOURCE_FILE_WHOLE, "/proc/meminfo");
    return mem->nodes.table && mem->whole_host ? 0 : -EINVAL;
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
    return 0;
}

static int mem_read(struct source *source, void *state)
{
    struct mem *mem = state;
    int result = source_should_rescan(source) ? numa_nodes_find(source, &mem->nodes) : 0;
    if (result < 0)
        return result;
    return mem->nodes.found.count ? numa_nodes_read(source, &mem->nodes, 2)
                                  : read_whole_host(source, mem);
}

static void mem_close(struct source *source, void *state)
{
    (void)source;
    numa_nodes_free(&((struct mem *)state)->nodes);
}

const struct source_class mem_source = {
    .name = "mem",
    .about = "memory of each NUMA node",
    .state_size = sizeof(struct mem),
    .open = mem_open,
    .read = mem_read,
    .close = mem_close,
};
