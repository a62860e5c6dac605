#include "reader/input/segments.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/input/loader.h"
#include "record/frame.h"
#include "record/safe_unpack.h"
#include "record/unpack.h"

#define DIGITS "0123456789"

enum {
    MOST_DIGITS = 18, /* so that an offset and a size cannot overflow */
    MOST_HOLES_LISTED = 20
};

struct group_member group_member_of(const char *path)
{
    const char *name = basename(path), *dot = name + strspn(name, DIGITS);
    struct group_member found = {.stem_length = (size_t)(dot + 1 - path)};
    if (dot == name || *dot != '.')
        return found;
    size_t n_digits = strspn(dot + 1, DIGITS);
    if (text_equal(dot, REC_LIVE_SUFFIX))
        found.role = ROLE_LIVE;
    else if (text_equal(dot, REC_PACKED_SUFFIX))
        found.role = ROLE_PACKED;
    else if (text_equal(dot + 1, JOINED_SUFFIX))
        found.role = ROLE_JOINED;
    else if (n_digits && n_digits <= MOST_DIGITS && text_equal(dot + 1 + n_digits, REC_LIVE_SUFFIX))
        found = (struct group_member){ROLE_SEGMENT, found.stem_length, strtoull(dot + 1, NULL, 10)};
    return found;
}

static uint64_t offset_of(const struct stored_file *part)
{
    return group_member_of(part->path).offset;
}

static int by_offset(const void *left, const void *right)
{
    const struct stored_file *a = left, *b = right;
    uint64_t from_a = offset_of(a), from_b = offset_of(b);
    if (from_a != from_b)
        return ORDER(from_a, from_b);
    return a->size != b->size ? ORDER(b->size, a->size) : stored_file_order(a, b);
}

bool file_group_gather(struct file_group *group, const char *path, const struct stored_file *files,
                       size_t n_files)
{
    size_t stem_length = group_member_of(path).stem_length;
    *group = (struct file_group){.parts = group->parts};
    group->parts.count = 0;
    for (const struct stored_file *file = files; n_files--; file++) {
        struct group_member name = group_member_of(file->path);
        if (name.stem_length != stem_length || strncmp(file->path, path, stem_length) != 0 ||
            file->failure)
            continue;
        if (name.role == ROLE_PACKED)
            group->packed = file;
        if (name.role != ROLE_LIVE && name.role != ROLE_SEGMENT)
            continue;
        if (!ARRAY_PUSH(group->parts, *file))
            return false;
        group->has_segments |= name.role == ROLE_SEGMENT;
        if (name.offset + file->size > group->end) {
            group->end = name.offset + file->size;
            group->last = file;
        }
    }
    ARRAY_SORT(group->parts, by_offset);
    return true;
}

struct stored_file file_group_describe(const struct file_group *group, const char *joined_path)
{
    struct stored_file whole = group->parts.items[0];
    bool is_settled = true;
    for (size_t i = 0; i < group->parts.count; i++) {
        const struct stored_file *part = &group->parts.items[i];
        whole.version = hash_mix(hash_mix(whole.version, offset_of(part)), file_stamp(part));
        whole.modified = part->modified > whole.modified ? part->modified : whole.modified;
        whole.mode &= part->mode;
        is_settled = is_settled && file_stamp(part);
    }
    whole.path = joined_path;
    whole.size = group->end;
    whole.changed = is_settled ? 0 : whole.examined;
    return whole;
}

ssize_t parts_plan(const struct stored_file *parts, size_t n_parts, struct bytes *out,
                   struct store_range *ranges)
{
    size_t n_ranges = 0;
    uint64_t reached = 0, size = 0;
    for (size_t i = 0; i < n_parts; i++) {
        uint64_t offset = offset_of(&parts[i]), known = reached > offset ? reached - offset : 0;
        if (known >= parts[i].size)
            continue;
        size += parts[i].size - known;
        if (size > LARGEST_CONTENTS)
            return -EFBIG;
        ranges[n_ranges++] = (struct store_range){&parts[i], known, parts[i].size - known, NULL};
        reached = offset + parts[i].size;
    }
    if (bytes_reserve(out, size) < 0)
        return -ENOMEM;
    bytes_finish(out, size);
    for (size_t i = 0, done = 0; i < n_ranges; done += ranges[i++].size)
        ranges[i].out = out->data + done;
    return (ssize_t)n_ranges;
}

uint64_t parts_locate(const struct stored_file *parts, size_t n_parts, uint64_t offset,
                      struct store_range *range)
{
    uint64_t reached = 0, size = 0;
    for (size_t i = 0; i < n_parts; i++) {
        uint64_t start = offset_of(&parts[i]), known = reached > start ? reached - start : 0;
        if (known >= parts[i].size)
            continue;
        uint64_t end = size + parts[i].size - known;
        if (offset >= size && offset < end)
            *range =
                (struct store_range){&parts[i], known + offset - size, end - offset, range->out};
        size = end;
        reached = start + parts[i].size;
    }
    return size;
}

bool parts_report_holes(const struct stored_file *parts, size_t n_parts, const char *path,
                        struct problems *problems)
{
    size_t n_holes = 0;
    uint64_t reached = 0;
    for (size_t i = 0; i < n_parts; i++) {
        uint64_t offset = offset_of(&parts[i]);
        char place[32];
        snprintf(place, sizeof place, "byte %" PRIu64, reached);
        if (offset > reached && ++n_holes <= MOST_HOLES_LISTED && problems)
            problems_add(problems, JS_PROBLEM_DAMAGED, path, place,
                         "a hole: no segment holds the %" PRIu64 " bytes before %s",
                         offset - reached, basename(parts[i].path));
        reached = offset + parts[i].size > reached ? offset + parts[i].size : reached;
    }
    return n_holes;
}

/* The body of the last sound frame that is a sample, or NULL. */
static const uint8_t *find_last_sample(const uint8_t *data, size_t size, size_t *body_size)
{
    const uint8_t *found = NULL, *end = data + size, *at = frame_search(data, size);
    for (size_t wasted = 0, body; at && at < end && wasted <= 4 * size;) {
        if (frame_check(at, (size_t)(end - at), &body) != FRAME_SOUND) {
            wasted += body;
            at = frame_search(at + 1, (size_t)(end - at - 1));
            continue;
        }
        if (body > 1 && at[FRAME_PREFIX + 1] == FRAME_SAMPLE) {
            found = at + FRAME_PREFIX;
            *body_size = body;
        }
        at += FRAME_PREFIX + body;
    }
    return found;
}

static bool read_times(const uint8_t *body, size_t size, struct packed_sample *sample)
{
    msgpack_object object;
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    if (!zone)
        return false;
    struct unpack unpack = {.failure = safe_unpack(body, size, zone, &object)};
    if (!unpack.failure) {
        struct fields fields = unpack_array(&unpack, &(struct fields){&object, 1}, SIZE_MAX);
        unpack_number(&unpack, &fields, UINT64_MAX); /* the kind */
        unpack_number(&unpack, &fields, UINT64_MAX); /* the sequence */
        sample->wall = (int64_t)unpack_number(&unpack, &fields, REC_MAX_TIME);
        sample->monotonic = (int64_t)unpack_number(&unpack, &fields, REC_MAX_TIME);
    }
    msgpack_zone_free(zone);
    return !unpack.failure;
}

bool tail_is_within(const uint8_t *tail, size_t size, const struct packed_file *packed)
{
    struct packed_sample wanted = {0};
    size_t body_size = 0;
    const uint8_t *body = find_last_sample(tail, size, &body_size);
    if (!body || !read_times(body, body_size, &wanted))
        return !body;
    for (size_t i = packed->n_blocks; i--;) {
        const struct packed_sample *samples = packed->blocks[i].samples;
        for (size_t j = 0; j < packed->blocks[i].n_samples; j++)
            if (samples[j].wall == wanted.wall && samples[j].monotonic == wanted.monotonic)
                return true;
    }
    return false;
}
