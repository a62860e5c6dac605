#include "record/safe_unpack.h"

#include <errno.h>

/* What follows a first byte from 0xc0 to 0xdf. */
static const struct form {
    uint8_t length_bytes, fixed_bytes;
    uint8_t items; /* that the length counts; if 0, it counts bytes */
} forms[32] = {
    [0x04] = {1, 0, 0}, [0x05] = {2, 0, 0},  [0x06] = {4, 0, 0}, /* bin */
    [0x07] = {1, 1, 0}, [0x08] = {2, 1, 0},  [0x09] = {4, 1, 0}, /* ext */
    [0x0a] = {0, 4, 0}, [0x0b] = {0, 8, 0},                      /* float */
    [0x0c] = {0, 1, 0}, [0x0d] = {0, 2, 0},  [0x0e] = {0, 4, 0},
    [0x0f] = {0, 8, 0}, /* uint */
    [0x10] = {0, 1, 0}, [0x11] = {0, 2, 0},  [0x12] = {0, 4, 0},
    [0x13] = {0, 8, 0},                                          /* int */
    [0x14] = {0, 2, 0}, [0x15] = {0, 3, 0},  [0x16] = {0, 5, 0}, /* fixext */
    [0x17] = {0, 9, 0}, [0x18] = {0, 17, 0},                     /* fixext */
    [0x19] = {1, 0, 0}, [0x1a] = {2, 0, 0},  [0x1b] = {4, 0, 0}, /* str */
    [0x1c] = {2, 0, 1}, [0x1d] = {4, 0, 1},  [0x1e] = {2, 0, 2},
    [0x1f] = {4, 0, 2}, /* array, map */
};

/* Steps over a value, or the start of an array or map, and says how many items that holds. */
static bool step(const uint8_t **at, const uint8_t *end, uint64_t *items)
{
    if (*at == end)
        return false;
    uint8_t first = *(*at)++;
    struct form form = {0};
    uint64_t length = 0;
    if (first >= 0x80 && first < 0xa0) {
        form.items = first < 0x90 ? 2 : 1;
        length = first & 0x0f;
    } else if (first >= 0xa0 && first < 0xc0) {
        length = first & 0x1f;
    } else if (first >= 0xc0 && first < 0xe0) {
        form = forms[first - 0xc0];
    }
    if (form.length_bytes > end - *at)
        return false;
    for (int i = 0; i < form.length_bytes; i++)
        length = length << 8 | *(*at)++;
    uint64_t bytes = form.fixed_bytes + (form.items ? 0 : length);
    if (bytes > (uint64_t)(end - *at))
        return false;
    *at += bytes;
    *items = length * form.items;
    return true;
}

static bool is_one_object(const uint8_t *at, const uint8_t *end)
{
    uint64_t left[UNPACK_MAX_DEPTH] = {1}, total = 0, items;
    for (int depth = 0; depth >= 0;) {
        if (!left[depth]) {
            depth--;
            continue;
        }
        left[depth]--;
        if (!step(&at, end, &items) || (total += items) > UNPACK_MAX_ITEMS)
            return false;
        if (items && ++depth == UNPACK_MAX_DEPTH)
            return false;
        if (items)
            left[depth] = items;
    }
    return at == end;
}

int safe_unpack(const void *data, size_t size, msgpack_zone *zone, msgpack_object *object)
{
    if (!is_one_object(data, (const uint8_t *)data + size))
        return -EBADMSG;
    size_t used = 0;
    msgpack_unpack_return status = msgpack_unpack(data, size, &used, zone, object);
    return status == MSGPACK_UNPACK_SUCCESS       ? 0
           : status == MSGPACK_UNPACK_NOMEM_ERROR ? -ENOMEM
                                                  : -EBADMSG;
}
