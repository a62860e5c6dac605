#include "record/bytes.h"

#include <errno.h>

/* What follows a key's name; the two lowest bits are its kind. */
enum {
    KEY_KIND = 3,
    KEY_HAS_UNIT = 4,
    KEY_HAS_SCALE = 8,
    KEY_HAS_WIDTH = 16,
    KEY_HAS_FACTS = 32
};

uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

void put_varint(struct byte_writer *out, uint64_t value)
{
    uint8_t spelt[VARINT_MAX];
    put_bytes(out, spelt, (size_t)(varint_put(spelt, value) - spelt));
}

void put_string(struct byte_writer *out, const char *text)
{
    put_bytes(out, text, strlen(text) + 1);
}

void put_fact_list(struct byte_writer *out, struct rec_facts facts)
{
    put_varint(out, facts.count);
    for (size_t i = 0; i < facts.count; i++) {
        put_string(out, facts.items[i].name);
        put_string(out, facts.items[i].value);
    }
}

void put_header(struct byte_writer *out, const struct rec_header *header)
{
    put_string(out, header->host);
    put_string(out, header->boot_id);
    put_varint(out, (uint64_t)header->interval);
    put_fact_list(out, header->facts);
}

static void put_key(struct byte_writer *out, const struct rec_key *key)
{
    put_string(out, key->name);
    put_varint(out,
               key->kind | (*key->unit ? KEY_HAS_UNIT : 0) | (key->scale != 1 ? KEY_HAS_SCALE : 0) |
                   (key->width != 64 ? KEY_HAS_WIDTH : 0) | (key->facts.count ? KEY_HAS_FACTS : 0));
    if (*key->unit)
        put_string(out, key->unit);
    if (key->scale != 1)
        put_varint(out, key->scale);
    if (key->width != 64)
        put_varint(out, key->width);
    if (key->facts.count)
        put_fact_list(out, key->facts);
}

void put_type(struct byte_writer *out, const struct rec_type *type)
{
    put_string(out, type->name);
    put_fact_list(out, type->facts);
    put_varint(out, type->n_keys);
    for (size_t i = 0; i < type->n_keys; i++)
        put_key(out, &type->keys[i]);
}

void move_bytes(struct byte_writer *out, struct byte_writer *from)
{
    put_bytes(out, from->bytes.items, from->bytes.count);
    out->out_of_memory |= from->out_of_memory;
    from->bytes.count = 0;
}

void require(struct byte_reader *in, bool condition)
{
    if (condition)
        return;
    in->at = in->end;
    if (!in->failure)
        in->failure = -EBADMSG;
}

const char *get_string(struct byte_reader *in, size_t longest)
{
    const uint8_t *start = in->at, *end = memchr(start, 0, (size_t)(in->end - start));
    if (!end || (size_t)(end - start) > longest) {
        require(in, false);
        return "";
    }
    in->at = end + 1;
    return (const char *)start;
}

void *get_list(struct byte_reader *in, size_t most, size_t item_size, size_t *count)
{
    size_t length = get_varint(in, most);
    require(in, length <= (size_t)(in->end - in->at));
    void *items = length && !in->failure ? arena_alloc(in->memory, length, item_size) : NULL;
    if (length && !in->failure && !items) {
        require(in, false);
        in->failure = -ENOMEM;
    }
    *count = items ? length : 0;
    return items;
}

struct rec_facts get_fact_list(struct byte_reader *in)
{
    size_t count;
    struct rec_fact *facts = get_list(in, SIZE_MAX, sizeof *facts, &count);
    for (size_t i = 0; i < count; i++) {
        facts[i].name = get_string(in, REC_MAX_NAME);
        facts[i].value = get_string(in, SIZE_MAX);
    }
    return (struct rec_facts){facts, count};
}

void get_header(struct byte_reader *in, struct rec_header *header)
{
    header->host = get_string(in, REC_MAX_NAME);
    header->boot_id = get_string(in, REC_MAX_NAME);
    header->interval = (int64_t)get_varint(in, REC_MAX_TIME);
    header->facts = get_fact_list(in);
}

static void get_key(struct byte_reader *in, struct rec_key *key)
{
    key->name = get_string(in, REC_MAX_NAME);
    uint64_t flags = get_varint(in, 2 * KEY_HAS_FACTS - 1);
    key->kind = (flags & KEY_KIND) > REC_CONTROL ? REC_CONTROL : (enum rec_kind)(flags & KEY_KIND);
    key->unit = flags & KEY_HAS_UNIT ? get_string(in, SIZE_MAX) : "";
    key->scale = flags & KEY_HAS_SCALE ? get_varint(in, UINT64_MAX) : 1;
    key->width = flags & KEY_HAS_WIDTH ? (unsigned)get_varint(in, 64) : 64;
    if (flags & KEY_HAS_FACTS)
        key->facts = get_fact_list(in);
    if (!key->scale || !key->width)
        require(in, false);
}

void get_type(struct byte_reader *in, struct rec_type *type)
{
    type->name = get_string(in, REC_MAX_NAME);
    type->facts = get_fact_list(in);
    struct rec_key *keys = get_list(in, REC_MAX_KEYS, sizeof *keys, &type->n_keys);
    for (size_t i = 0; i < type->n_keys; i++)
        get_key(in, &keys[i]);
    type->keys = keys;
}
