#include "reader/summaries/days.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/visit.h"
#include "reader/input/remote.h"
#include "record/frame.h"

enum {
    FIRST_READ = 16 << 10,
    LARGEST_BLOCK = 2 * FRAME_MAX_BODY,
    FRAME_SIZE_AT = 7
};

static void complain(struct days *days, struct day_file *file, enum js_problem_kind kind,
                     uint64_t offset, const char *cause)
{
    char place[32] = "";
    if (kind == JS_PROBLEM_DAMAGED)
        snprintf(place, sizeof place, "byte %" PRIu64, offset);
    const char *path = visit_path(days->archive, file->stored.path, &days->memory);
    if (!file->troubled)
        problems_add(&days->problems, kind, path ? path : file->name, place, "%s", cause);
    file->troubled = true;
}

/* 1: they were read. 0: the file cannot be, which is among the problems. */
static int read_ranges(struct days *days, struct day_file *file, const struct store_range *ranges,
                       size_t count, struct js_error *error)
{
    struct js_error failure;
    int result = store_read(days->store, ranges, count, &failure);
    if (result == -ENOENT)
        result = -ESTALE;
    if (result == -ENOMEM || store_may_retry(result))
        return error_set(error, -result, "%s", failure.message);
    if (result < 0 && archive_is_remote(days->archive))
        return error_set(error, EREMOTEIO, "%s", failure.message);
    if (result < 0)
        complain(days, file, JS_PROBLEM_UNREADABLE, 0, strerror(-result));
    return result >= 0;
}

/* As read_ranges. The frame is sound, and fills `frame`. */
static int read_first_frame(struct days *days, struct day_file *file, struct bytes *frame,
                            struct js_error *error)
{
    size_t size = file->stored.size < FIRST_READ ? file->stored.size : FIRST_READ, body;
    for (int attempt = 0; attempt < 2 && size >= FRAME_PREFIX && size <= file->stored.size;
         attempt++) {
        if (bytes_reserve(frame, size) < 0)
            return error_no_memory(error);
        int result = read_ranges(
            days, file, &(struct store_range){&file->stored, 0, size, frame->data}, 1, error);
        if (result <= 0)
            return result;
        enum frame_state state = frame_check((const uint8_t *)frame->data, size, &body);
        frame->size = FRAME_PREFIX + body;
        if (state == FRAME_SOUND)
            return 1;
        uint32_t claimed;
        memcpy(&claimed, frame->data + FRAME_SIZE_AT, sizeof claimed);
        size = state == FRAME_UNFINISHED ? FRAME_PREFIX + be32toh(claimed) : 0;
    }
    frame->size = 0;
    return 1;
}

/* With its head lost, a file is one block that may hold anything. */
static bool settle_blocks(struct days *days, struct day_file *file, bool has_head)
{
    uint64_t left = file->stored.size - file->head_size;
    struct extent whole = {.name = file->name};
    for (size_t i = 0; has_head && i < file->blocks.list.count; i++) {
        const struct extent *block = &file->blocks.list.items[i];
        has_head = block->size <= left && block->size <= LARGEST_BLOCK;
        left -= block->size;
        extent_widen(&whole, block);
    }
    if (has_head && !left) {
        file->whole = whole;
        file->whole.size = file->stored.size;
        return true;
    }
    complain(days, file, JS_PROBLEM_DAMAGED, 0,
             "the head of these summaries is damaged, or the file is not as long as it says");
    file->blocks.list.count = 0;
    return file->stored.size > LARGEST_BLOCK ||
           ARRAY_PUSH(
               file->blocks.list,
               (struct extent){.period = ALL_TIME, .size = file->stored.size - file->head_size});
}

static int read_head(struct days *days, struct day_file *file, struct js_error *error)
{
    struct bytes frame = {0};
    struct js_error why;
    int result = read_first_frame(days, file, &frame, error), parsed = -EBADMSG;
    if (result > 0 && frame.size)
        parsed = day_read_head((const uint8_t *)frame.data, frame.size, &days->memory,
                               &file->blocks, &why);
    file->head_size = parsed ? 0 : frame.size;
    free(frame.data);
    if (parsed == -ENOTSUP)
        complain(days, file, JS_PROBLEM_UNREADABLE, 0, why.message);
    else if (parsed == -ENOMEM || (result > 0 && !settle_blocks(days, file, !parsed)))
        result = error_no_memory(error);
    file->loaded = arena_alloc(&days->memory, file->blocks.list.count + 1, sizeof *file->loaded);
    return result < 0 ? result : file->loaded ? 0 : error_no_memory(error);
}

static bool is_wanted(const struct extent *extent, const struct wanted_blocks *wanted)
{
    if (!extent->lowest || periods_touch(extent->period, wanted->period))
        return true;
    size_t low = 0, high = wanted->n_ids;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strverscmp(wanted->ids[middle], extent->lowest) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < wanted->n_ids && strverscmp(wanted->ids[low], extent->highest) <= 0;
}

/* Damage costs the runs that it touches. The work of searching past it is bounded. */
static int take_block(struct days *days, struct day_file *file, const struct store_range *range,
                      struct arena *memory, struct entries *entries)
{
    const uint8_t *start = range->out, *end = start + range->size, *at = start;
    for (size_t wasted = 0, body; at && at < end && wasted <= 4 * range->size;) {
        struct summary_entry entry;
        int result = frame_check(at, (size_t)(end - at), &body) == FRAME_SOUND
                         ? entry_read(at, FRAME_PREFIX + body, memory, &entry)
                         : -EBADMSG;
        if (result == -EBADMSG) {
            complain(days, file, JS_PROBLEM_DAMAGED, range->offset + (uint64_t)(at - start),
                     "a stored summary is damaged");
            wasted += body;
            at = frame_search(at + 1, (size_t)(end - at - 1));
            continue;
        }
        const struct summary_entry *kept =
            result ? NULL : arena_copy(memory, &entry, 1, sizeof entry);
        if (!kept || !ARRAY_PUSH(entries->list, kept))
            return -ENOMEM;
        at += FRAME_PREFIX + body;
    }
    return 0;
}

static int load_file(struct days *days, struct day_file *file, const struct wanted_blocks *wanted,
                     struct arena *memory, struct entries *entries, struct js_error *error)
{
    ARRAY(struct store_range) ranges = {0};
    uint64_t offset = file->head_size;
    int result = 1;
    for (size_t i = 0; result > 0 && i < file->blocks.list.count; i++) {
        const struct extent *block = &file->blocks.list.items[i];
        if (!file->loaded[i] && block->size && is_wanted(block, wanted)) {
            struct store_range range = {&file->stored, offset, block->size,
                                        arena_alloc(memory, block->size, 1)};
            result = range.out && ARRAY_PUSH(ranges, range) ? 1 : error_no_memory(error);
            file->loaded[i] = true;
        }
        offset += block->size;
    }
    if (result > 0 && ranges.count)
        result = read_ranges(days, file, ranges.items, ranges.count, error);
    for (size_t i = 0; result > 0 && i < ranges.count; i++)
        if (take_block(days, file, &ranges.items[i], memory, entries) < 0)
            result = error_no_memory(error);
    free(ranges.items);
    return result < 0 ? result : 0;
}

int days_load(struct days *days, const struct wanted_blocks *wanted, struct arena *memory,
              struct entries *entries, struct js_error *error)
{
    int result = 0;
    for (size_t i = 0; !result && i < days->files.count; i++) {
        struct day_file *file = &days->files.items[i];
        if ((wanted->day && !text_starts(file->name, wanted->day)) ||
            !is_wanted(&file->whole, wanted))
            continue;
        if (!file->loaded)
            result = read_head(days, file, error);
        if (!result)
            result = load_file(days, file, wanted, memory, entries, error);
    }
    return !result && days->problems.out_of_memory ? error_no_memory(error) : result;
}

static int by_name(const void *name, const void *file)
{
    return strcmp(name, ((const struct day_file *)file)->name);
}

/* It only saves reading heads, so one that cannot be used is passed over. */
static int read_catalog(struct days *days, const char *name)
{
    struct bytes frame = {0};
    size_t body;
    int result = store_get(days->store, name, FRAME_PREFIX + FRAME_MAX_BODY, &frame, NULL);
    if (!result && frame_check((const uint8_t *)frame.data, frame.size, &body) == FRAME_SOUND)
        result = summary_catalog_read((const uint8_t *)frame.data, FRAME_PREFIX + body,
                                      &days->memory, &days->catalog);
    free(frame.data);
    if (result < 0)
        days->catalog.files.list.count = days->catalog.complete.count = 0;
    size_t n_found = 0;
    for (size_t i = 0; days->files.count && i < days->catalog.files.list.count; i++) {
        const struct extent *extent = &days->catalog.files.list.items[i];
        struct day_file *file =
            bsearch(extent->name, days->files.items, days->files.count, sizeof *file, by_name);
        if (file && file->stored.size == extent->size) {
            file->whole = *extent;
            n_found++;
        }
    }
    if (n_found < days->catalog.files.list.count) /* what it says is complete may be gone */
        days->catalog.complete.count = 0;
    return result == -ENOMEM ? result : 0;
}

int days_open(const struct js_archive *archive, struct days *days, struct js_error *error)
{
    days->archive = archive;
    days->folder = archive->holds_archive ? "archive/" SUMMARIES_FOLDER "/" : SUMMARIES_FOLDER "/";
    days->store = archive->store;
    if (!days->store)
        return 0;
    int result = store_list(days->store, days->folder, STORE_SHALLOW, &days->listing, error);
    if (archive_is_remote(archive))
        result = remote_failure(result, error);
    const char *catalog = NULL;
    for (size_t i = 0; !result && i < days->listing.files.count; i++) {
        struct day_file file = {.stored = days->listing.files.items[i]};
        file.name = file.stored.path + strlen(days->folder);
        if (text_equal(file.name, SUMMARIES_CATALOG))
            catalog = file.stored.path;
        else if (text_ends(file.name, SUMMARIES_SUFFIX) && !ARRAY_PUSH(days->files, file))
            result = error_no_memory(error);
    }
    return !result && catalog && read_catalog(days, catalog) < 0 ? error_no_memory(error) : result;
}

void days_close(struct days *days)
{
    for (size_t i = 0; i < days->files.count; i++)
        free(days->files.items[i].blocks.list.items);
    free(days->files.items);
    free(days->catalog.files.list.items);
    free(days->catalog.complete.items);
    listing_free(&days->listing);
    problems_free(&days->problems);
    arena_free(&days->memory);
    *days = (struct days){0};
}
