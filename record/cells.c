#include "record/cells.h"

#include <string.h>

#include "record/record.h"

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

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}

static size_t cost(uint64_t difference)
{
    return difference ? (size_t)(70 - __builtin_clzll(zigzag(difference))) / 7 : 0;
}

/* The CPUs of a parallel job move nearly in step; unrelated devices do not. */
static bool neighbours_predict(struct cells state, struct cells now)
{
    size_t alone = 0, predicted = 0;
    for (size_t key = 0; key < state.n_keys && state.n_keys < state.count; key++) {
        uint64_t neighbour = 0;
        for (size_t i = key; i < state.count; i += state.n_keys) {
            if (!now.present[i])
                continue;
            uint64_t delta = now.values[i] - state.values[i];
            alone += cost(delta);
            predicted += cost(delta - neighbour);
            neighbour = delta;
        }
    }
    return predicted < alone;
}

static uint8_t *encode_presence(struct cells state, struct cells now, bool predicted, uint8_t *out)
{
    size_t flips = 0, next = 0;
    for (size_t i = 0; i < state.count; i++)
        flips += state.present[i] != now.present[i];
    out = varint_put(out, flips << 1 | predicted);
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
    uint64_t neighbours[REC_MAX_KEYS];
    bool predicted = neighbours_predict(state, now);
    uint8_t *bitmap = encode_presence(state, now, predicted, out);
    size_t bitmap_size = (state.count + 7) / 8;
    memset(neighbours, 0, state.n_keys * sizeof *neighbours);
    memset(bitmap, 0, bitmap_size);
    out = bitmap + bitmap_size;
    for (size_t i = 0, key = 0; key < state.n_keys && i < state.count;
         i++, key = key + 1 < state.n_keys ? key + 1 : 0) {
        if (!now.present[i])
            continue;
        uint64_t delta = now.values[i] - state.values[i], residue = delta - neighbours[key];
        state.values[i] = now.values[i];
        if (predicted)
            neighbours[key] = delta;
        if (residue) {
            bitmap[i / 8] |= 1U << i % 8;
            out = varint_put(out, zigzag(residue));
        }
    }
    return out;
}

static const uint8_t *decode_alone(struct cells state, const uint8_t *bitmap, const uint8_t *data,
                                   const uint8_t *end)
{
    for (size_t byte = 0; byte * 8 < state.count; byte++) {
        for (unsigned bits = bitmap[byte]; bits; bits &= bits - 1) {
            size_t i = byte * 8 + (size_t)__builtin_ctz(bits);
            uint64_t code;
            data = varint_get(data, end, &code);
            if (!data || i >= state.count)
                return NULL;
            state.values[i] += unzigzag(code);
        }
    }
    return data;
}

static const uint8_t *decode_predicted(struct cells state, const uint8_t *bitmap,
                                       const uint8_t *data, const uint8_t *end)
{
    uint64_t neighbours[REC_MAX_KEYS];
    memset(neighbours, 0, state.n_keys * sizeof *neighbours);
    for (size_t i = 0, key = 0; i < state.count; i++, key = key + 1 < state.n_keys ? key + 1 : 0) {
        uint64_t code = 0;
        if (bitmap[i / 8] >> i % 8 & 1 && !(data = varint_get(data, end, &code)))
            return NULL;
        if (state.present[i])
            state.values[i] += neighbours[key] += unzigzag(code);
    }
    return data;
}

bool cells_decode(struct cells state, const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    uint64_t lead, skip;
    data = varint_get(data, end, &lead);
    for (uint64_t flips = lead >> 1, next = 0; data && flips; flips--) {
        data = varint_get(data, end, &skip);
        if (skip >= state.count - next)
            return false;
        next += skip;
        state.present[next++] ^= 1;
    }
    size_t bitmap_size = (state.count + 7) / 8;
    if (!data || (size_t)(end - data) < bitmap_size)
        return false;
    return (lead & 1 ? decode_predicted : decode_alone)(state, data, data + bitmap_size, end) ==
           end;
}
