#include "reader/summaries/heads.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/frame.h"

#define DAY_FORMAT "jobstats summaries"
#define CATALOG_FORMAT "jobstats catalog"

enum {
    SUMMARIES_MAJOR = 1,
    SUMMARIES_MINOR = 0,
    BLOCK_SIZE = 64 << 10
};

void extent_widen(struct extent *extent, const struct extent *more)
{
    if (!more->lowest)
        return;
    if (!extent->lowest) {
        *extent =
            (struct extent){extent->name, more->lowest, more->highest, more->period, more->size};
        return;
    }
    if (strverscmp(more->lowest, extent->lowest) < 0)
        extent->lowest = more->lowest;
    if (strverscmp(more->highest, extent->highest) > 0)
        extent->highest = more->highest;
    period_widen(&extent->period, more->period);
    extent->size += more->size;
}

static void extent_add_entry(struct extent *extent, const struct summary_entry *entry)
{
    const char *id = entry->info.job, *other = entry_other_id(entry);
    struct period period = {entry->info.start, entry->info.end};
    extent_widen(extent, &(struct extent){NULL, id, id, period, entry->frame_size});
    extent_widen(extent, &(struct extent){NULL, other, other, period, 0});
}

static void write_start(struct map_writer *out, const char *format, size_t n_more)
{
    put_map(out, NULL, 3 + n_more);
    put_named_text(out, "format", format);
    put_count(out, "major", SUMMARIES_MAJOR);
    put_count(out, "minor", SUMMARIES_MINOR);
}

static void write_extents(struct map_writer *out, const char *name, const struct extents *extents)
{
    put_array(out, name, extents->list.count);
    for (size_t i = 0; i < extents->list.count; i++) {
        const struct extent *extent = &extents->list.items[i];
        put_map(out, NULL, extent->name ? 6 : 5);
        if (extent->name)
            put_named_text(out, "name", extent->name);
        put_named_text(out, "lowest", extent->lowest);
        put_named_text(out, "highest", extent->highest);
        put_time(out, "since", extent->period.since);
        put_time(out, "until", extent->period.until);
        put_count(out, "size", extent->size);
    }
}

static int by_job_and_start(const void *left, const void *right)
{
    const struct js_run_info *a = &(*(const struct summary_entry *const *)left)->info,
                             *b = &(*(const struct summary_entry *const *)right)->info;
    int order = strverscmp(a->job, b->job);
    return order ? order : ORDER(a->start, b->start);
}

void day_write(struct map_writer *out, const struct summary_entry **entries, size_t count,
               struct extent *whole)
{
    struct extents blocks = {0};
    struct extent block = {0};
    array_sort(entries, count, sizeof(const struct summary_entry *), by_job_and_start);
    for (size_t i = 0; i < count; i++) {
        extent_add_entry(&block, entries[i]);
        if (block.size < BLOCK_SIZE && i + 1 < count)
            continue;
        if (!ARRAY_PUSH(blocks.list, block))
            out->failure = -ENOMEM;
        extent_widen(whole, &block);
        block = (struct extent){0};
    }
    size_t start = put_frame_start(out);
    write_start(out, DAY_FORMAT, 1);
    write_extents(out, "blocks", &blocks);
    put_frame_end(out, start);
    for (size_t i = 0; i < count; i++)
        put_raw(out, entries[i]->frame, entries[i]->frame_size);
    whole->size = out->bytes.size;
    free(blocks.list.items);
}

void summary_catalog_write(struct map_writer *out, const struct summary_catalog *catalog)
{
    size_t start = put_frame_start(out);
    write_start(out, CATALOG_FORMAT, 2);
    write_extents(out, "files", &catalog->files);
    put_array(out, "complete", catalog->complete.count);
    for (size_t i = 0; i < catalog->complete.count; i++) {
        const struct completion *one = &catalog->complete.items[i];
        put_map(out, NULL, 3);
        put_time(out, "since", one->period.since);
        put_time(out, "until", one->period.until);
        put_time(out, "listed", one->listed);
    }
    put_frame_end(out, start);
}

static void read_start(struct map_reader *reader, const char *format, struct js_error *error)
{
    struct unpack *in = &reader->unpack;
    unpack_require(in, text_equal(get_words(in, reader->root, "format"), format));
    uint64_t major = get_count(in, reader->root, "major");
    if (!in->failure && major != SUMMARIES_MAJOR)
        in->failure = error_set(error, ENOTSUP,
                                "it holds summaries of format version %" PRIu64
                                ", and this jobstats reads version %d",
                                major, SUMMARIES_MAJOR);
}

static struct period read_period(struct unpack *in, struct fields map)
{
    return (struct period){get_time(in, map, "since"), get_time(in, map, "until")};
}

static void read_extents(struct unpack *in, struct fields all, struct extents *extents)
{
    while (all.left && !in->failure) {
        struct fields map = unpack_map(in, &all);
        struct extent extent = {get_words(in, map, "name"), get_words(in, map, "lowest"),
                                get_words(in, map, "highest"), read_period(in, map),
                                get_count(in, map, "size")};
        if (!ARRAY_PUSH(extents->list, extent))
            in->failure = -ENOMEM;
    }
}

int day_read_head(const uint8_t *frame, size_t size, struct arena *memory, struct extents *blocks,
                  struct js_error *error)
{
    struct map_reader reader;
    map_open(&reader, frame + FRAME_PREFIX, size - FRAME_PREFIX, memory);
    read_start(&reader, DAY_FORMAT, error);
    read_extents(&reader.unpack, get_array(&reader.unpack, reader.root, "blocks"), blocks);
    unpack_require(&reader.unpack, blocks->list.count);
    return map_close(&reader);
}

int summary_catalog_read(const uint8_t *frame, size_t size, struct arena *memory,
                         struct summary_catalog *catalog)
{
    struct map_reader reader;
    struct unpack *in = &reader.unpack;
    map_open(&reader, frame + FRAME_PREFIX, size - FRAME_PREFIX, memory);
    read_start(&reader, CATALOG_FORMAT, NULL);
    read_extents(in, get_array(in, reader.root, "files"), &catalog->files);
    for (struct fields all = get_array(in, reader.root, "complete"); all.left && !in->failure;) {
        struct fields map = unpack_map(in, &all);
        struct completion one = {read_period(in, map), get_time(in, map, "listed")};
        if (!ARRAY_PUSH(catalog->complete, one))
            in->failure = -ENOMEM;
    }
    return map_close(&reader);
}
