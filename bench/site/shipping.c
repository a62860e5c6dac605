/* The live file is kept whole under state/. Rounds only work out its segments, and those that
 * remain at the end are written. */
#include "bench/site/shipping.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/site/files.h"
#include "record/packed/live.h"
#include "ship/segments.h"

#define WHOLE UINT64_MAX /* in place of a segment's offset */

struct shipping {
    const struct plan *plan;
    const char *host;
    FILE *spool;
    int64_t round;
    uint64_t size;
    struct progress now, before; /* `before` is what the archive has */
    struct bytes bytes;
};

struct path {
    char text[128];
};

static struct path path_of(const struct shipping *shipping, uint64_t offset, const char *suffix)
{
    struct path path;
    char middle[24] = "";
    if (offset != WHOLE)
        snprintf(middle, sizeof middle, ".%" PRIu64, offset);
    snprintf(path.text, sizeof path.text, "archive/%s/%" PRIu64 "%s%s", shipping->host,
             shipping->now.name, middle, suffix);
    return path;
}

struct shipping *shipping_new(const struct plan *plan, const char *host, FILE *saved)
{
    struct shipping *shipping = calloc(1, sizeof *shipping);
    need(shipping, "memory");
    shipping->plan = plan;
    shipping->host = host;
    shipping->spool = files_open("a+e", "state/%s.spool", host);
    uint64_t head[3] = {0};
    if (saved)
        files_read(saved, head, sizeof head);
    shipping->now.name = head[0];
    shipping->size = shipping->now.sent = shipping->before.sent = head[1];
    for (uint64_t i = 0, offset; i < head[2]; i++) {
        files_read(saved, &offset, sizeof offset);
        need(ARRAY_PUSH(shipping->now.segments, offset) &&
                 ARRAY_PUSH(shipping->before.segments, offset),
             "memory");
    }
    return shipping;
}

static const struct bytes *load(struct shipping *shipping, uint64_t from, uint64_t to)
{
    need(fflush(shipping->spool) == 0 && bytes_reserve(&shipping->bytes, to - from) == 0 &&
             file_read_at(fileno(shipping->spool), from, shipping->bytes.data, to - from) == 0,
         shipping->host);
    bytes_finish(&shipping->bytes, to - from);
    return &shipping->bytes;
}

/* A reader may look at any time, so the file appears whole. */
static void put(const struct shipping *shipping, struct path path, const struct bytes *bytes)
{
    struct path draft;
    snprintf(draft.text, sizeof draft.text, "archive/%s/.draft", shipping->host);
    FILE *file = files_open("we", "%s", draft.text);
    files_write(file, bytes->data, bytes->size);
    files_close(file);
    need(rename(draft.text, path.text) == 0, path.text);
}

static void put_packed(struct shipping *shipping)
{
    const struct bytes *live = load(shipping, 0, shipping->size);
    struct bytes packed = {0};
    struct packed_outcome outcome;
    struct js_error error;
    errno = -packed_from_live(live->data, live->size, &packed, &outcome, &error);
    need(!errno, "packing");
    put(shipping, path_of(shipping, WHOLE, REC_PACKED_SUFFIX), &packed);
    free(packed.data);
}

static void put_appended(struct shipping *shipping)
{
    const struct bytes *bytes = load(shipping, shipping->before.sent, shipping->size);
    FILE *file = files_open("ae", "%s", path_of(shipping, WHOLE, REC_LIVE_SUFFIX).text);
    files_write(file, bytes->data, bytes->size);
    files_close(file);
}

static void put_segments(struct shipping *shipping)
{
    const offset_list *offsets = &shipping->now.segments;
    for (size_t i = 0; i < offsets->count; i++) {
        uint64_t from = offsets->items[i];
        uint64_t to = i + 1 < offsets->count ? offsets->items[i + 1] : shipping->size;
        if (to > shipping->before.sent)
            put(shipping, path_of(shipping, from, REC_LIVE_SUFFIX), load(shipping, from, to));
    }
}

/* Segments are joined from the last back, so those that remain keep their place in the list. */
static void remove_replaced(const struct shipping *shipping)
{
    const offset_list *now = &shipping->now.segments, *before = &shipping->before.segments;
    for (size_t i = 0; i < before->count; i++) {
        struct path path = path_of(shipping, before->items[i], REC_LIVE_SUFFIX);
        if (i >= now->count || now->items[i] != before->items[i])
            need(unlink(path.text) == 0, path.text);
    }
}

static void run_round(struct shipping *shipping)
{
    struct progress *now = &shipping->now;
    if (now->sent == shipping->size || shipping->plan->live || shipping->plan->packed)
        return;
    size_t first = segments_first_to_join(now, shipping->size);
    if (first < now->segments.count)
        now->segments.count = first + 1;
    else
        need(ARRAY_PUSH(now->segments, now->sent), "memory");
    now->sent = shipping->size;
}

static void publish(struct shipping *shipping, bool is_finished)
{
    bool has_grown = shipping->size > shipping->before.sent;
    if (shipping->plan->live && has_grown)
        put_appended(shipping);
    else if (shipping->plan->packed ? has_grown : !shipping->plan->live && is_finished)
        put_packed(shipping);
    if (is_finished)
        shipping->now.segments.count = 0;
    put_segments(shipping);
    remove_replaced(shipping);
}

bool shipping_prepare(struct shipping *shipping, int64_t wall)
{
    uint64_t second = (uint64_t)(wall / NS_PER_SECOND), name = shipping->now.name;
    int64_t round = (int64_t)(second / shipping->plan->round);
    if (round != shipping->round)
        run_round(shipping);
    shipping->round = round;
    if (name && second / 86400 == name / 86400 && shipping->size < shipping->plan->rotate_size)
        return false;
    if (name)
        publish(shipping, true);
    need(fflush(shipping->spool) == 0 && ftruncate(fileno(shipping->spool), 0) == 0,
         shipping->host);
    shipping->now.name = name >= second ? name + 1 : second;
    shipping->size = shipping->now.sent = shipping->before.sent = 0;
    shipping->before.segments.count = 0;
    return true;
}

void shipping_append(struct shipping *shipping, const void *data, size_t size)
{
    files_write(shipping->spool, data, size);
    shipping->size += size;
}

void shipping_finish(struct shipping *shipping, FILE *saved)
{
    run_round(shipping);
    publish(shipping, false);
    const offset_list *offsets = &shipping->now.segments;
    uint64_t head[3] = {shipping->now.name, shipping->size, offsets->count};
    files_write(saved, head, sizeof head);
    files_write(saved, offsets->items, offsets->count * sizeof *offsets->items);
    files_close(shipping->spool);
    free(shipping->now.segments.items);
    free(shipping->before.segments.items);
    free(shipping->bytes.data);
    free(shipping);
}
