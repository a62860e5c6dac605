#include "record/unpack.h"

#include <errno.h>
#include <string.h>

void unpack_require(struct unpack *unpack, bool condition)
{
    if (!condition && !unpack->failure)
        unpack->failure = -EBADMSG;
}

void *unpack_alloc(struct unpack *unpack, size_t count, size_t size)
{
    void *memory = arena_alloc(unpack->arena, count, size);
    if (!memory)
        unpack->failure = -ENOMEM;
    return memory;
}

static const msgpack_object *take(struct unpack *unpack, struct fields *fields,
                                  msgpack_object_type type)
{
    if (unpack->failure || !fields->left || fields->next->type != type) {
        unpack_require(unpack, false);
        fields->left = 0;
        return NULL;
    }
    fields->left--;
    return fields->next++;
}

struct fields unpack_array(struct unpack *unpack, struct fields *fields, size_t most)
{
    const msgpack_object *array = take(unpack, fields, MSGPACK_OBJECT_ARRAY);
    if (array && array->via.array.size <= most)
        return (struct fields){array->via.array.ptr, array->via.array.size};
    unpack_require(unpack, false);
    return (struct fields){0};
}

struct fields unpack_map(struct unpack *unpack, struct fields *fields)
{
    _Static_assert(sizeof(msgpack_object_kv) == 2 * sizeof(msgpack_object), "pairs are packed");
    const msgpack_object *map = take(unpack, fields, MSGPACK_OBJECT_MAP);
    if (!map)
        return (struct fields){0};
    return (struct fields){(const msgpack_object *)map->via.map.ptr, 2 * (size_t)map->via.map.size};
}

uint64_t unpack_number(struct unpack *unpack, struct fields *fields, uint64_t most)
{
    const msgpack_object *number = take(unpack, fields, MSGPACK_OBJECT_POSITIVE_INTEGER);
    if (number && number->via.u64 <= most)
        return number->via.u64;
    unpack_require(unpack, false);
    return 0;
}

const char *unpack_text(struct unpack *unpack, struct fields *fields, size_t longest)
{
    const msgpack_object *text = take(unpack, fields, MSGPACK_OBJECT_STR);
    if (!text || text->via.str.size > longest) {
        unpack_require(unpack, false);
        return "";
    }
    const char *copy = arena_strndup(unpack->arena, text->via.str.ptr, text->via.str.size);
    if (!copy)
        unpack->failure = -ENOMEM;
    return copy ? copy : "";
}

msgpack_object_bin unpack_bin(struct unpack *unpack, struct fields *fields)
{
    const msgpack_object *bin = take(unpack, fields, MSGPACK_OBJECT_BIN);
    return bin && bin->via.bin.size ? bin->via.bin : (msgpack_object_bin){.ptr = ""};
}

struct rec_facts unpack_facts(struct unpack *unpack, struct fields *fields)
{
    struct fields pairs = unpack_map(unpack, fields);
    struct rec_fact *facts = unpack_alloc(unpack, pairs.left / 2, sizeof *facts);
    size_t count = 0;
    for (; facts && pairs.left; count++) {
        facts[count].name = unpack_text(unpack, &pairs, REC_MAX_NAME);
        facts[count].value = unpack_text(unpack, &pairs, SIZE_MAX);
    }
    return (struct rec_facts){facts, count};
}
