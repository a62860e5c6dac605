#include "reader/input/ranges.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"

static int read_ranges(struct ranges *ranges, struct store_range *list, size_t count)
{
    if (!ranges->failure)
        ranges->failure = archive_file_read(&ranges->file, list, count, &ranges->error);
    return ranges->failure;
}

static bool holds(const struct store_range *range, uint64_t offset, size_t size)
{
    return offset >= range->offset && offset + size <= range->offset + range->size;
}

static int by_place(const void *offset, const void *item)
{
    const struct store_range *range = item;
    uint64_t at = *(const uint64_t *)offset;
    return at < range->offset ? -1 : at >= range->offset + range->size;
}

static int serve(const void *context, uint64_t offset, size_t size, void *out)
{
    struct ranges *ranges = (struct ranges *)context;
    const struct store_range *range = &ranges->tail;
    if (!holds(range, offset, size) && ranges->fetched)
        range = bsearch(&offset, ranges->list.items, ranges->list.count, sizeof *range, by_place);
    if (!range || !holds(range, offset, size))
        return read_ranges(ranges, &(struct store_range){NULL, offset, size, out}, 1);
    memcpy(out, (const char *)range->out + (offset - range->offset), size);
    return 0;
}

int ranges_open(struct ranges *ranges, const struct js_archive *archive, const char *path)
{
    *ranges = (struct ranges){.source = {serve, NULL, 0}};
    if (!text_ends(path, REC_PACKED_SUFFIX))
        return 0;
    ranges->source.context = ranges;
    if ((ranges->failure = archive_file_open(archive, path, &ranges->file, &ranges->error)) < 0)
        return ranges->failure;
    const struct stored_file *stored = &ranges->file.stored;
    uint64_t size = ranges->source.size = S_ISREG(stored->mode) ? stored->size : 0;
    if (size < PACKED_RECOGNISED_BY)
        return 0;
    struct store_range *tail = &ranges->tail;
    tail->size = size < PACKED_FIRST_READ ? size : PACKED_FIRST_READ;
    tail->offset = size - tail->size;
    if (!(tail->out = malloc(tail->size)))
        return ranges->failure = error_no_memory(&ranges->error);
    if (read_ranges(ranges, tail, 1) < 0)
        return ranges->failure;
    return packed_recognise((char *)tail->out + tail->size - PACKED_RECOGNISED_BY,
                            PACKED_RECOGNISED_BY);
}

int ranges_close(struct ranges *ranges, int result, struct js_error *error)
{
    if (ranges->source.context)
        archive_file_close(&ranges->file);
    free(ranges->list.items);
    free(ranges->fetched);
    free(ranges->tail.out);
    if (ranges->failure)
        return error_set(error, -ranges->failure, "%s", ranges->error.message);
    return result == -ENOMEM ? error_no_memory(error) : result;
}

void ranges_forget(struct ranges *ranges)
{
    free(ranges->fetched);
    ranges->fetched = NULL;
    ranges->list.count = 0;
}

bool ranges_want(struct ranges *ranges, uint64_t offset, size_t size)
{
    struct store_range *last =
        ranges->list.count ? &ranges->list.items[ranges->list.count - 1] : NULL;
    if (!size || holds(&ranges->tail, offset, size))
        return true;
    if (!last || last->offset + last->size != offset)
        return ARRAY_PUSH(ranges->list, (struct store_range){NULL, offset, size, NULL});
    last->size += size;
    return true;
}

int ranges_fetch(struct ranges *ranges)
{
    size_t total = 0;
    for (size_t i = 0; i < ranges->list.count; i++)
        total += ranges->list.items[i].size;
    if (!total)
        return 0;
    char *room = ranges->fetched = malloc(total);
    if (!room)
        return ranges->failure = error_no_memory(&ranges->error);
    for (size_t i = 0; i < ranges->list.count; room += ranges->list.items[i++].size)
        ranges->list.items[i].out = room;
    return read_ranges(ranges, ranges->list.items, ranges->list.count);
}
