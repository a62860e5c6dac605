#include "record/cells.h"

#include <string.h>

void cells_reset(struct cells state)
{
    if (!state.count)
        return;
    memset(state.values, 0, state.count * sizeof *state.values);
    memset(state.present, 1, state.count);
}

size_t cells_bound(size_t count)
{
    return VARINT_MAX + count * 2 * VARINT_MAX + count / 8 + 1;
}

static uint8_t *encode_presence(struct cells state, struct cells now, uint8_t *out)
{
    size_t flips = 0, next = 0;
    for (size_t i = 0; i < state.count; i++)
        flips += state.present[i] != now.present[i];
    out = varint_put(out, flips);
    for (size_t i = 0; flips; i++) {
        if (state.present[i] == now.present[i])
            continue;
        out = varint_put(out, i - next);
        state.present[i] = now.present[i];
        next = i + 1;
        flips--;
    }
    return out;
}

uint8_t *cells_encode(struct cells state, struct cells now, uint8_t *out)
{
    uint8_t *changed = encode_presence(state, now, out);
    size_t bitmap_size = (state.count + 7) / 8;
    memset(changed, 0, bitmap_size);
    out = changed + bitmap_size;
    for (size_t i = 0; i < state.count; i++) {
        if (!now.present[i] || now.values[i] == state.values[i])
            continue;
        uint64_t delta = now.values[i] - state.values[i];
        changed[i / 8] |= 1U << i % 8;
        out = varint_put(out, delta << 1 ^ -(delta >> 63));
        state.values[i] = now.values[i];
    }
    return out;
}

bool cells_decode(struct cells state, const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    uint64_t flips, skip, zigzag;
    data = varint_get(data, end, &flips);
    for (size_t next = 0; data && flips; flips--) {
        data = varint_get(data, end, &skip);
        if (skip >= state.count - next)
            return false;
        next += skip;
        state.present[next++] ^= 1;
    }
    size_t bitmap_size = (state.count + 7) / 8;
    if (!data || (size_t)(end - data) < bitmap_size)
        return false;
    const uint8_t *changed = data;
    data += bitmap_size;
    for (size_t byte = 0; byte < bitmap_size; byte++) {
        for (unsigned bits = changed[byte]; bits; bits &= bits - 1) {
            size_t i = byte * 8 + (size_t)__builtin_ctz(bits);
            data = varint_get(data, end, &zigzag);
            if (!data || i >= state.count)
                return false;
            state.values[i] += zigzag >> 1 ^ -(zigzag & 1);
        }
    }
    return data == end;
}
