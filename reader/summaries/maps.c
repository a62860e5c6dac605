#include "reader/summaries/maps.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "record/frame.h"
#include "record/safe_unpack.h"

void put_raw(struct map_writer *out, const void *data, size_t size)
{
    struct bytes *bytes = &out->bytes;
    if (!out->failure && bytes->size + size + BYTES_PADDING > bytes->capacity)
        out->failure = bytes_reserve(bytes, 2 * (bytes->size + size));
    if (out->failure || !size)
        return;
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

static int append(void *out, const char *data, size_t size)
{
    put_raw(out, data, size);
    return 0;
}

static void pack_text(msgpack_packer *packer, const char *text)
{
    size_t length = strlen(text);
    if (length > SUMMARY_LONGEST_TEXT)
        ((struct map_writer *)packer->data)->failure = -E2BIG;
    msgpack_pack_str(packer, length);
    msgpack_pack_str_body(packer, text, length);
}

static msgpack_packer start_member(struct map_writer *out, const char *name)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, append);
    if (name)
        pack_text(&packer, name);
    return packer;
}

void put_map(struct map_writer *out, const char *name, size_t n_members)
{
    msgpack_packer packer = start_member(out, name);
    msgpack_pack_map(&packer, n_members);
}

void put_array(struct map_writer *out, const char *name, size_t n_items)
{
    msgpack_packer packer = start_member(out, name);
    msgpack_pack_array(&packer, n_items);
}

void put_named_text(struct map_writer *out, const char *name, const char *text)
{
    msgpack_packer packer = start_member(out, name);
    if (text)
        pack_text(&packer, text);
    else
        msgpack_pack_nil(&packer);
}

void put_count(struct map_writer *out, const char *name, uint64_t count)
{
    msgpack_packer packer = start_member(out, name);
    msgpack_pack_uint64(&packer, count);
}

void put_time(struct map_writer *out, const char *name, int64_t time)
{
    put_count(out, name, time < 0 ? 0 : (uint64_t)(time < REC_MAX_TIME ? time : REC_MAX_TIME));
}

void put_number(struct map_writer *out, const char *name, double number)
{
    msgpack_packer packer = start_member(out, name);
    if (isnan(number))
        msgpack_pack_nil(&packer);
    else
        msgpack_pack_double(&packer, number);
}

void put_flag(struct map_writer *out, const char *name, bool flag)
{
    msgpack_packer packer = start_member(out, name);
    (flag ? msgpack_pack_true : msgpack_pack_false)(&packer);
}

void put_bin(struct map_writer *out, const char *name, const void *data, size_t size)
{
    msgpack_packer packer = start_member(out, name);
    msgpack_pack_bin(&packer, size);
    put_raw(out, data, size);
}

void put_named_facts(struct map_writer *out, const char *name, struct rec_facts facts)
{
    put_map(out, name, facts.count);
    for (size_t i = 0; i < facts.count; i++)
        put_named_text(out, facts.items[i].name, facts.items[i].value);
}

size_t put_frame_start(struct map_writer *out)
{
    size_t start = out->bytes.size;
    put_raw(out, (char[FRAME_PREFIX]){0}, FRAME_PREFIX);
    return start;
}

void put_frame_end(struct map_writer *out, size_t start)
{
    if (!out->failure && out->bytes.size - start - FRAME_PREFIX > FRAME_MAX_BODY)
        out->failure = -E2BIG;
    if (!out->failure)
        frame_seal((uint8_t *)out->bytes.data + start, out->bytes.size - start - FRAME_PREFIX);
}

void map_open(struct map_reader *reader, const void *data, size_t size, struct arena *memory)
{
    *reader = (struct map_reader){.unpack.arena = memory, .zone = msgpack_zone_new(4096)};
    msgpack_object root = {0};
    reader->unpack.failure = reader->zone ? safe_unpack(data, size, reader->zone, &root) : -ENOMEM;
    reader->root = unpack_map(&reader->unpack, &(struct fields){&root, 1});
}

void map_open_frame(struct map_reader *reader, const uint8_t *frame, size_t size,
                    struct arena *memory)
{
    /* One from the index has not had its length checked. An empty body is no map. */
    bool has_body = size > FRAME_PREFIX;
    map_open(reader, has_body ? frame + FRAME_PREFIX : (const uint8_t *)"",
             has_body ? size - FRAME_PREFIX : 0, memory);
}

int map_close(struct map_reader *reader)
{
    msgpack_zone_free(reader->zone);
    return reader->unpack.failure;
}

struct fields get_member(struct fields map, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i + 1 < map.left; i += 2) {
        const msgpack_object *key = &map.next[i];
        if (key->type == MSGPACK_OBJECT_STR && key->via.str.size == length &&
            memcmp(key->via.str.ptr, name, length) == 0)
            return (struct fields){key + 1, key[1].type != MSGPACK_OBJECT_NIL};
    }
    return (struct fields){0};
}

struct fields get_map(struct unpack *in, struct fields map, const char *name)
{
    struct fields member = get_member(map, name);
    return member.left ? unpack_map(in, &member) : member;
}

struct fields get_array(struct unpack *in, struct fields map, const char *name)
{
    struct fields member = get_member(map, name);
    return member.left ? unpack_array(in, &member, UNPACK_MAX_ITEMS) : member;
}

const char *get_named_text(struct unpack *in, struct fields map, const char *name)
{
    struct fields member = get_member(map, name);
    return member.left ? unpack_text(in, &member, SUMMARY_LONGEST_TEXT) : NULL;
}

const char *get_words(struct unpack *in, struct fields map, const char *name)
{
    const char *text = get_named_text(in, map, name);
    return text ? text : "";
}

uint64_t get_count(struct unpack *in, struct fields map, const char *name)
{
    struct fields member = get_member(map, name);
    return member.left ? unpack_number(in, &member, UINT64_MAX) : 0;
}

int64_t get_time(struct unpack *in, struct fields map, const char *name)
{
    struct fields member = get_member(map, name);
    return member.left ? (int64_t)unpack_number(in, &member, REC_MAX_TIME) : 0;
}

double get_number(struct unpack *in, struct fields map, const char *name)
{
    struct fields member = get_member(map, name);
    return take_number(in, &member);
}

double take_number(struct unpack *in, struct fields *items)
{
    if (!items->left)
        return NAN;
    struct fields member = {items->next++, 1};
    items->left--;
    /* Newer versions of msgpack-c write a whole double as an integer. */
    switch (member.next->type) {
    case MSGPACK_OBJECT_NIL:
        return NAN;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return member.next->via.f64;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return (double)member.next->via.i64;
    default:
        return (double)unpack_number(in, &member, UINT64_MAX);
    }
}

bool get_flag(struct unpack *in, struct fields map, const char *name)
{
    struct fields member = get_member(map, name);
    bool is_flag = member.left && member.next->type == MSGPACK_OBJECT_BOOLEAN;
    unpack_require(in, is_flag || !member.left);
    return is_flag && member.next->via.boolean;
}

struct rec_facts get_named_facts(struct unpack *in, struct fields map, const char *name)
{
    struct fields member = get_member(map, name);
    return member.left ? unpack_facts(in, &member) : (struct rec_facts){0};
}
