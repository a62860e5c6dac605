#include "record/packed/kernel.h"

static void read_symbols(struct key_stream *stream, const struct code_state *states, size_t count,
                         uint8_t *restrict symbols)
{
    struct bit_reader in = stream->in;
    unsigned lanes[N_LANES];
    memcpy(lanes, stream->lanes, sizeof lanes);
    for (size_t i = 0; i < count; i += N_LANES) {
        uint64_t word = bits_at(in.data, in.at);
#pragma GCC unroll 4
        for (size_t lane = 0; lane < N_LANES; lane++) {
            if (i + lane == count)
                break;
            struct code_state state = states[lanes[lane]];
            lanes[lane] = state.next + (unsigned)low_bits(word, state.n_bits);
            symbols[i + lane] = state.symbol;
            word >>= state.n_bits;
            in.at += state.n_bits;
        }
    }
    memcpy(stream->lanes, lanes, sizeof lanes);
    stream->in = in;
}

static void find_classes(struct key_stream *stream, const struct model *model,
                         const uint8_t *symbols, size_t count)
{
    uint8_t *classes = stream->classes;
    unsigned level = model->level, offset = level - stream->level;
    if (model->context == AGAINST_ROW_BEFORE)
        for (size_t i = 0; i < count; i++)
            classes[i] = (level += symbols[i]) % N_CLASSES;
    else if (model->context == AGAINST_LEVEL)
        for (size_t i = 0; i < count; i++)
            classes[i] = (level + symbols[i]) % N_CLASSES;
    else
        for (size_t i = 0; i < count; i++)
            classes[i] = (classes[i] + offset + symbols[i]) % N_CLASSES;
    stream->level = model->level;
}

void read_residues(struct key_stream *stream, size_t count, uint64_t *out)
{
    struct bit_reader in = stream->in;
    for (size_t i = 0; i < count; i++) {
        unsigned class = stream->classes[i];
        if (__builtin_expect(class > LAST_NARROW_CLASS, 0))
            out[i] = unzigzag(get_long_bits(&in, 64));
        else
            out[i] = unzigzag(UINT64_C(1) << class >> 1 | get_bits(&in, class - (class > 0)));
    }
    stream->in = in;
}

enum influence {
    NONE,
    PLAIN,
    WEIGHTED
};

ALWAYS_INLINE void sum_with(const struct model *model, unsigned order, enum influence influence,
                            const uint64_t *neighbour, size_t count, uint64_t *out)
{
    uint64_t bias = model->bias, slope = bias, first = model->first, sum = first;
    int64_t weight = model->weight;
    out[0] = first + (influence == NONE ? 0 : weighted(neighbour[0], weight));
    for (size_t i = 1; i < count; i++) {
        slope = (order == 2 ? slope : bias) + out[i];
        sum = (order ? sum : first) + slope;
        out[i] = sum + (influence == NONE    ? 0
                        : influence == PLAIN ? neighbour[i]
                                             : weighted(neighbour[i], weight));
    }
}

ALWAYS_INLINE void sum_in_order(const struct model *model, unsigned order,
                                const uint64_t *neighbour, size_t count, uint64_t *out)
{
    if (!neighbour)
        sum_with(model, order, NONE, neighbour, count, out);
    else if (model->weight == UNIT_WEIGHT)
        sum_with(model, order, PLAIN, neighbour, count, out);
    else
        sum_with(model, order, WEIGHTED, neighbour, count, out);
}

void sum_residues(const struct model *model, const uint64_t *neighbour, size_t count, uint64_t *out)
{
    struct model stepped = *model;
    stepped.bias *= stepped.step;
    for (size_t i = 1; stepped.step != 1 && i < count; i++)
        out[i] *= stepped.step;
    if (model->order == 0)
        sum_in_order(&stepped, 0, neighbour, count, out);
    else if (model->order == 1)
        sum_in_order(&stepped, 1, neighbour, count, out);
    else
        sum_in_order(&stepped, 2, neighbour, count, out);
}

void kernel_portable(struct key_stream *stream, const struct model *model,
                     const struct code_state *states, const uint64_t *neighbour, size_t count,
                     uint64_t *out)
{
    if (states) {
        uint8_t symbols[ROW_ROOM];
        read_symbols(stream, states, count - 1, symbols);
        find_classes(stream, model, symbols, count - 1);
        read_residues(stream, count - 1, out + 1);
    } else {
        memset(out, 0, count * sizeof *out);
    }
    sum_residues(model, neighbour, count, out);
}
