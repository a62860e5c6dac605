#include "record/bytes.h"

#include <errno.h>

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
