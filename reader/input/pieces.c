#include "reader/input/pieces.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"

/* Pieces end on multiples of these, so that a server's cache knows them again. */
enum {
    LOCAL_PIECE = 256 << 10,
    REMOTE_PIECE = 4 << 20
};

static int open_plain(struct pieces *pieces, const char *path)
{
    int result = archive_file_open(NULL, path, &pieces->plain, &pieces->error);
    pieces->size = pieces->plain.stored.size;
    pieces->is_plain = true;
    return result < 0 ? result : S_ISREG(pieces->plain.stored.mode);
}

static int open_parts(struct pieces *pieces, const struct js_archive *archive, const char *path,
                      bool afresh)
{
    struct file_parts *parts = &pieces->parts;
    int result = archive_find_parts(archive, path, afresh, parts, &pieces->error);
    if (result < 0 || parts->packed)
        return result;
    pieces->size = parts_locate(parts->items, parts->count, 0, &(struct store_range){0});
    pieces->is_plain = parts->count == 1 && text_equal(parts->items->path, path);
    pieces->has_holes = !pieces->is_plain && parts_report_holes(parts->items, parts->count, 0, 0);
    return 1;
}

int pieces_open(struct pieces *pieces, const struct js_archive *archive, const char *path,
                bool afresh, struct bytes *buffer)
{
    *pieces = (struct pieces){.plain.fd = -1, .buffer = buffer};
    buffer->size = 0;
    if (!text_ends(path, REC_LIVE_SUFFIX))
        return 0;
    bool is_plain = !store_is_url(path) && group_member_of(path).role != ROLE_JOINED;
    int result = is_plain ? open_plain(pieces, path) : -ENOENT;
    if (result == -ENOENT && (!is_plain || archive_has_group(archive, path)))
        result = open_parts(pieces, archive, path, afresh || is_plain);
    pieces->failure = result < 0 ? result : 0;
    return result;
}

void pieces_close(struct pieces *pieces)
{
    archive_file_close(&pieces->plain);
    file_parts_free(&pieces->parts);
}

static int read_range(struct pieces *pieces, struct store_range all)
{
    if (pieces->plain.fd >= 0)
        return archive_file_read(&pieces->plain, &all, 1, &pieces->error);
    const struct file_parts *parts = &pieces->parts;
    ARRAY(struct store_range) ranges = {0};
    int result = 0;
    for (size_t done = 0; !result && done < all.size;) {
        struct store_range range = {.out = (char *)all.out + done};
        parts_locate(parts->items, parts->count, all.offset + done, &range);
        range.size = range.size < all.size - done ? range.size : all.size - done;
        done += range.size;
        result = ARRAY_PUSH(ranges, range) ? 0 : error_no_memory(&pieces->error);
    }
    if (!result)
        result = archive_read_parts(parts, ranges.items, ranges.count, &pieces->error);
    free(ranges.items);
    return result;
}

int pieces_advance(struct pieces *pieces, uint64_t from)
{
    struct bytes *buffer = pieces->buffer;
    uint64_t end = pieces->offset + buffer->size;
    size_t n_kept = from >= pieces->offset && from < end ? end - from : 0;
    size_t piece = pieces->parts.remote ? REMOTE_PIECE : LOCAL_PIECE;
    if (n_kept && from > pieces->offset)
        memmove(buffer->data, buffer->data + (from - pieces->offset), n_kept);
    uint64_t start = from + n_kept, until = (start + piece / 2 + piece) / piece * piece;
    size_t size = start >= pieces->size ? 0 : (until < pieces->size ? until : pieces->size) - start;
    pieces->offset = from;
    buffer->size = 0;
    if (bytes_reserve(buffer, n_kept + size) < 0)
        return pieces->failure = error_no_memory(&pieces->error);
    pieces->failure =
        read_range(pieces, (struct store_range){NULL, start, size, buffer->data + n_kept});
    if (!pieces->failure)
        bytes_finish(buffer, n_kept + size);
    return pieces->failure;
}
