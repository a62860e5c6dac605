/* The index is a cache, so pruning records in the archive what only the samples said of the nodes.
 * See docs/formats.md. */
#include <stdlib.h>

#include "reader/index/nodes.h"
#include "reader/summaries/folder.h"

#define FORMAT "jobstats nodes"

struct kept_reader {
    struct index *index;
    struct arena memory;
};

static int read_node(void *context, const uint8_t *frame, size_t size, struct js_error *error)
{
    struct kept_reader *kept = context;
    struct map_reader map;
    struct unpack *in = &map.unpack;
    arena_reset(&kept->memory);
    map_open_frame(&map, frame, size, &kept->memory);
    get_format(&map, FORMAT, error);
    struct known_node node = {.name = get_words(in, map.root, "host"),
                              .cluster = get_named_text(in, map.root, "cluster"),
                              .cpu_model = get_named_text(in, map.root, "cpu"),
                              .interval = get_time(in, map.root, "interval")};
    for (struct fields all = get_array(in, map.root, "uptimes"); all.left && !in->failure;) {
        struct fields one = unpack_map(in, &all);
        node.latest.period =
            (struct period){get_time(in, one, "since"), get_time(in, one, "until")};
        node.latest.cpus = get_count(in, one, "cpus");
        unpack_require(in, node.name && *node.name && strlen(node.name) <= REC_MAX_NAME &&
                               node.latest.period.since <= node.latest.period.until);
        if (!in->failure)
            nodes_note(kept->index, &node);
    }
    return map_close(&map);
}

void nodes_read_kept(struct index *index, const struct listing *listing, struct listing *sound)
{
    struct kept_reader kept = {index, {0}};
    struct problems problems = {0}; /* what is lost is then unknown, as it is without the file */
    struct bytes contents = {0};
    for (size_t i = 0; i < listing->files.count && !index->only_jobs && index_is_good(index); i++) {
        struct stored_file file = listing->files.items[i];
        int result = is_day_file(file.path, KEPT_NODES_SUFFIX)
                         ? summaries_read(index->archive, file.path, &contents, read_node, &kept,
                                          &problems, &index->cause)
                         : 0;
        if (index_note(index, result) && result && sound)
            index_note_memory(index, ARRAY_PUSH(sound->files, file));
    }
    free(contents.data);
    problems_free(&problems);
    arena_free(&kept.memory);
}

static void write_node(struct map_writer *out, const struct known_node *node,
                       const struct uptime *uptimes, size_t count)
{
    size_t start = put_frame_start(out);
    put_format(out, FORMAT, 0, 5);
    put_named_text(out, "host", node->name);
    put_named_text(out, "cluster", node->cluster);
    put_named_text(out, "cpu", node->cpu_model);
    put_time(out, "interval", node->interval);
    put_array(out, "uptimes", count);
    for (size_t i = 0; i < count; i++) {
        put_map(out, NULL, 3);
        put_time(out, "since", uptimes[i].period.since);
        put_time(out, "until", uptimes[i].period.until);
        put_count(out, "cpus", uptimes[i].cpus);
    }
    put_frame_end(out, start);
}

void nodes_keep(struct index *index)
{
    struct listing listing = {0}, replaced = {0};
    struct uptimes all = {0};
    struct map_writer out = {0};
    if (index_is_good(index) &&
        index_note(index, summaries_list(index->archive, &listing, &index->cause)))
        nodes_read_kept(index, &listing, &replaced);
    nodes_find_uptimes(index, ALL_TIME, &all);
    const struct known_nodes *nodes = nodes_known(index);
    const struct uptime *uptimes = all.list.items;
    for (size_t first = 0, end = 0; nodes && first < all.list.count; first = end) {
        while (end < all.list.count && uptimes[end].node == uptimes[first].node)
            end++;
        write_node(&out, &nodes->list.items[uptimes[first].node], uptimes + first, end - first);
    }
    if (index_is_good(index) && all.list.count)
        index_note(index,
                   summaries_put(index->archive, day_name(index->now).text, KEPT_NODES_SUFFIX, &out,
                                 index->permissions.mode, &replaced, &index->cause));
    free(out.bytes.data);
    free(all.list.items);
    free(replaced.files.items);
    listing_free(&listing);
}
