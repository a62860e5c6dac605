/* The column kernel for x86-64 with AVX2 and BMI2, chosen at run time. */
#include "record/packed/kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR __attribute__((target("avx2,bmi2")))
#define LOAD_128(from) _mm_loadu_si128((const __m128i *)(from))
#define LOAD_256(from) _mm256_loadu_si256((const __m256i *)(from))

enum {
    GROUP = 16 /* classes in a vector */
};

/* Where each residue's bits start. */
struct places {
    uint16_t bytes[ROW_ROOM], shifts[ROW_ROOM];
};

/* A state is loaded as one word, whose lowest byte the shifts take as it is. The stores are
 * volatile since the compiler would merge them, which takes more work than it saves. */
VECTOR ALWAYS_INLINE uint64_t next_state(const struct code_state *states, uint64_t lane,
                                         uint64_t *word, uint32_t *used, volatile uint8_t *symbol)
{
    _Static_assert(sizeof *states == 4 && offsetof(struct code_state, next) == 2, "one word");
    uint32_t state;
    memcpy(&state, &states[lane], sizeof state);
    uint64_t next = (state >> 16) + _bzhi_u64(*word, state);
    *symbol = (uint8_t)(state >> 8);
    *word >>= state & 63;
    *used += state;
    return next;
}

/* The lanes share one stream of bits, but their look-ups overlap. Inlined, it lacks registers. */
VECTOR __attribute__((noinline)) static void read_symbols(struct key_stream *stream,
                                                          const struct code_state *states,
                                                          size_t count, uint8_t *symbols)
{
    const uint8_t *data = stream->in.data;
    uint64_t a = stream->lanes[0], b = stream->lanes[1], c = stream->lanes[2], d = stream->lanes[3];
    size_t at = stream->in.at;
    for (uint8_t *end = symbols + count / N_LANES * N_LANES; symbols < end; symbols += N_LANES) {
        uint64_t word = bits_at(data, at);
        uint32_t used = 0;
        a = next_state(states, a, &word, &used, symbols);
        b = next_state(states, b, &word, &used, symbols + 1);
        c = next_state(states, c, &word, &used, symbols + 2);
        d = next_state(states, d, &word, &used, symbols + 3);
        at += (uint8_t)used;
    }
    uint64_t word = bits_at(data, at);
    uint32_t used = 0;
    if (count % N_LANES > 0)
        a = next_state(states, a, &word, &used, symbols);
    if (count % N_LANES > 1)
        b = next_state(states, b, &word, &used, symbols + 1);
    if (count % N_LANES > 2)
        c = next_state(states, c, &word, &used, symbols + 2);
    stream->lanes[0] = (unsigned)a;
    stream->lanes[1] = (unsigned)b;
    stream->lanes[2] = (unsigned)c;
    stream->lanes[3] = (unsigned)d;
    stream->in.at = at + (uint8_t)used;
}

VECTOR ALWAYS_INLINE __m128i running_bytes(__m128i x)
{
    x = _mm_add_epi8(x, _mm_slli_si128(x, 1));
    x = _mm_add_epi8(x, _mm_slli_si128(x, 2));
    x = _mm_add_epi8(x, _mm_slli_si128(x, 4));
    return _mm_add_epi8(x, _mm_slli_si128(x, 8));
}

/* The running sum of 16 words, from `carry`, which moves on by their total. */
VECTOR ALWAYS_INLINE __m256i running_words(__m256i x, __m256i *carry)
{
    x = _mm256_add_epi16(x, _mm256_slli_si256(x, 2));
    x = _mm256_add_epi16(x, _mm256_slli_si256(x, 4));
    x = _mm256_add_epi16(x, _mm256_slli_si256(x, 8));
    __m256i halves = _mm256_shuffle_epi8(x, _mm256_set1_epi16(0x0f0e));
    __m256i swapped = _mm256_permute2x128_si256(halves, halves, 1);
    x = _mm256_add_epi16(x, _mm256_blend_epi32(_mm256_setzero_si256(), swapped, 0xf0));
    x = _mm256_add_epi16(x, *carry);
    *carry = _mm256_add_epi16(*carry, _mm256_add_epi16(halves, swapped));
    return x;
}

/* Finds the classes and the places. Returns the bit after the last residue, counted from the byte
 * of the first, or SIZE_MAX if a class is too wide for one load. */
VECTOR ALWAYS_INLINE size_t place_residues(struct key_stream *stream, const struct model *model,
                                           const uint8_t *symbols, size_t count,
                                           struct places *places)
{
    const __m128i numbers = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    bool follows_column = model->context == AGAINST_COLUMN_BEFORE;
    __m128i base = _mm_set1_epi8((char)(model->level - (follows_column ? stream->level : 0)));
    __m128i kept = _mm_set1_epi8(follows_column ? -1 : 0), widest = _mm_setzero_si128();
    __m256i end = _mm256_set1_epi16((short)(stream->in.at % 8));
    for (size_t i = 0; i < count; i += GROUP) {
        __m128i old = LOAD_128(stream->classes + i), x = LOAD_128(symbols + i);
        if (model->context == AGAINST_ROW_BEFORE) {
            x = _mm_add_epi8(running_bytes(x), base);
            base = _mm_shuffle_epi8(x, _mm_set1_epi8(GROUP - 1));
        } else {
            x = _mm_add_epi8(_mm_add_epi8(x, base), _mm_and_si128(old, kept));
        }
        __m128i inside =
            _mm_cmpgt_epi8(_mm_set1_epi8((char)(count - i < GROUP ? count - i : GROUP)), numbers);
        x = _mm_and_si128(_mm_and_si128(x, _mm_set1_epi8(N_CLASSES - 1)), inside);
        _mm_storeu_si128((__m128i *)(stream->classes + i), _mm_blendv_epi8(old, x, inside));
        widest = _mm_max_epu8(widest, x);
        __m256i widths = _mm256_cvtepu8_epi16(_mm_subs_epu8(x, _mm_set1_epi8(1)));
        __m256i starts = _mm256_sub_epi16(running_words(widths, &end), widths);
        _mm256_storeu_si256((__m256i *)(places->bytes + i), _mm256_srli_epi16(starts, 3));
        _mm256_storeu_si256((__m256i *)(places->shifts + i),
                            _mm256_and_si256(starts, _mm256_set1_epi16(7)));
    }
    stream->level = model->level;
    if (_mm_movemask_epi8(_mm_cmpgt_epi8(widest, _mm_set1_epi8(LAST_NARROW_CLASS))))
        return SIZE_MAX;
    return (uint16_t)_mm_cvtsi128_si32(_mm256_castsi256_si128(end));
}

VECTOR ALWAYS_INLINE __m256i spread(const uint8_t *data)
{
    return _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)data));
}

/* Plain loads, since a gather is slower on AMD, and on Intel with current microcode. */
VECTOR ALWAYS_INLINE __m256i four_residues(const uint8_t *data, const struct places *places,
                                           const uint8_t *classes, size_t i)
{
    const uint16_t *bytes = places->bytes + i;
    __m256i low = _mm256_blend_epi32(spread(data + bytes[0]), spread(data + bytes[1]), 0x0c);
    __m256i high = _mm256_blend_epi32(spread(data + bytes[2]), spread(data + bytes[3]), 0xc0);
    __m256i shifts = _mm256_cvtepu16_epi64(_mm_loadl_epi64((const __m128i *)(places->shifts + i)));
    __m256i bits = _mm256_srlv_epi64(_mm256_blend_epi32(low, high, 0xf0), shifts);
    __m256i one = _mm256_set1_epi64x(1);
    __m256i lengths = _mm256_cvtepu8_epi64(_mm_cvtsi32_si128((int)load_u32(classes + i)));
    __m256i all = _mm256_sub_epi64(_mm256_sllv_epi64(one, lengths), one);
    __m256i top = _mm256_andnot_si256(_mm256_srli_epi64(all, 1), all);
    __m256i z = _mm256_or_si256(_mm256_and_si256(bits, all), top);
    return _mm256_xor_si256(_mm256_srli_epi64(z, 1),
                            _mm256_cmpeq_epi64(_mm256_and_si256(z, one), one));
}

/* A running sum without a shuffle in its chain: each lane adds its last four items to what it
 * held four items ago. */
struct running {
    __m256i items, pairs, sums;
};

VECTOR ALWAYS_INLINE __m256i run_on(struct running *running, __m256i items)
{
    __m256i two_back = _mm256_permute2x128_si256(running->items, items, 0x21);
    __m256i pairs = _mm256_add_epi64(items, _mm256_alignr_epi8(items, two_back, 8));
    __m256i fours = _mm256_add_epi64(pairs, _mm256_permute2x128_si256(running->pairs, pairs, 0x21));
    *running = (struct running){items, pairs, _mm256_add_epi64(running->sums, fours)};
    return running->sums;
}

/* Gives first + x, or with `neighbour` the whole value, of all rows but the first. */
VECTOR ALWAYS_INLINE void sum_in_order(const struct key_stream *stream, const struct model *model,
                                       unsigned order, const struct places *places,
                                       const uint64_t *neighbour, size_t count, uint64_t *out)
{
    const uint8_t *data = stream->in.data + stream->in.at / 8;
    __m256i bias = _mm256_set1_epi64x((long long)model->bias);
    __m256i first = _mm256_set1_epi64x(model->step == 1 ? (long long)model->first : 0);
    struct running slopes = {.sums = bias}, sums = {.sums = first};
    for (size_t i = 0; i < count; i += 4) {
        __m256i x = four_residues(data, places, stream->classes, i);
        x = order == 2 ? run_on(&slopes, x) : _mm256_add_epi64(x, bias);
        x = order ? run_on(&sums, x) : _mm256_add_epi64(x, first);
        if (neighbour)
            x = _mm256_add_epi64(x, LOAD_256(neighbour + 1 + i));
        _mm256_storeu_si256((__m256i *)(out + 1 + i), x);
    }
}

VECTOR static void kernel_avx2(struct key_stream *stream, const struct model *model,
                               const struct code_state *states, const uint64_t *neighbour,
                               size_t count, uint64_t *out)
{
    if (!states) {
        kernel_portable(stream, model, states, neighbour, count, out);
        return;
    }
    uint8_t symbols[ROW_ROOM];
    struct places places;
    memset(symbols + (count - 1) / GROUP * GROUP, 0, GROUP);
    read_symbols(stream, states, count - 1, symbols);
    size_t end = place_residues(stream, model, symbols, count - 1, &places);
    if (end == SIZE_MAX) {
        read_residues(stream, count - 1, out + 1);
        sum_residues(model, neighbour, count, out);
        return;
    }
    if (stream->n_needed && stream->n_needed < count)
        count = stream->n_needed;
    uint64_t step = model->step, first = model->first;
    int64_t weight = model->weight;
    const uint64_t *plain = step == 1 && weight == UNIT_WEIGHT ? neighbour : NULL;
    if (model->order == 0)
        sum_in_order(stream, model, 0, &places, plain, count - 1, out);
    else if (model->order == 1)
        sum_in_order(stream, model, 1, &places, plain, count - 1, out);
    else
        sum_in_order(stream, model, 2, &places, plain, count - 1, out);
    stream->in.at = stream->in.at / 8 * 8 + end;
    out[0] = first + (plain ? plain[0] : 0);
    for (size_t i = 1; step != 1 && i < count; i++)
        out[i] = first + step * out[i];
    for (size_t i = 0; neighbour && !plain && i < count; i++)
        out[i] += weighted(neighbour[i], weight);
}
#endif

column_kernel *kernel_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return kernel_avx2;
#endif
    return kernel_portable;
}
