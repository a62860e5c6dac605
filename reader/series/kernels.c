#include "reader/series/kernels.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* The compiler makes of these what the target has: one AVX2 register, two of SSE2 or NEON. */
typedef uint64_t lanes __attribute__((vector_size(32), aligned(1), may_alias));
typedef double real_lanes __attribute__((vector_size(32), aligned(1), may_alias));

#define LANES ((size_t)4)
#define AT(address) (*(const lanes *)(address))

/* Its top bit is set for a step that is odd. */
#define ODDITY(a, b, limit) ((a) | (b) | ((b) - (a)) | ((limit) - ((b) - (a))))
#define ODDITIES(row) ODDITY(AT(values + (row)-1), AT(values + (row)), AT(limits + (row)))

INLINE size_t find_odd_step(const uint64_t *values, const uint64_t *limits, size_t row,
                            size_t count)
{
    for (; row + 4 * LANES <= count; row += 4 * LANES) {
        lanes odd = ODDITIES(row) | ODDITIES(row + LANES) | ODDITIES(row + 2 * LANES) |
                    ODDITIES(row + 3 * LANES);
        if ((odd[0] | odd[1] | odd[2] | odd[3]) >> 63)
            break;
    }
    for (; row + LANES <= count; row += LANES) {
        lanes odd = ODDITIES(row);
        if ((odd[0] | odd[1] | odd[2] | odd[3]) >> 63)
            break;
    }
    while (row < count && !(ODDITY(values[row - 1], values[row], limits[row]) >> 63))
        row++;
    return row;
}

INLINE size_t find_other_state(const uint8_t *states, uint8_t state, uint8_t ignored, size_t row,
                               size_t count)
{
    uint64_t each = UINT64_C(0x0101010101010101), same = state * each, compared = ~(ignored * each),
             word;
    for (; row + sizeof(lanes) <= count; row += sizeof(lanes)) {
        lanes other = (AT(states + row) & compared) ^ same;
        if (other[0] | other[1] | other[2] | other[3])
            break;
    }
    for (; row + sizeof word <= count; row += sizeof word) {
        memcpy(&word, states + row, sizeof word);
        if ((word & compared) != same)
            break;
    }
    while (row < count && (states[row] & ~ignored) == state)
        row++;
    return row;
}

INLINE void add(uint64_t *values, size_t count, uint64_t amount)
{
    size_t row = 0;
#pragma GCC unroll 2
    for (; row + LANES <= count; row += LANES)
        *(lanes *)(values + row) += amount;
    for (; row < count; row++)
        values[row] += amount;
}

INLINE void fill(uint64_t *values, size_t count, uint64_t value)
{
    size_t row = 0;
#pragma GCC unroll 2
    for (; row + LANES <= count; row += LANES)
        *(lanes *)(values + row) = (lanes){value, value, value, value};
    for (; row < count; row++)
        values[row] = value;
}

INLINE size_t scale(uint64_t *values, size_t count, uint64_t factor)
{
    size_t row = 0;
    int shift = __builtin_ctzll(factor);
    for (; factor == UINT64_C(1) << shift && row + LANES <= count; row += LANES) {
        lanes lost = AT(values + row) >> (63 - shift);
        if (lost[0] | lost[1] | lost[2] | lost[3])
            break;
        *(lanes *)(values + row) <<= shift;
    }
    return row;
}

INLINE void add_rates(double *rates, const uint64_t *values, const double *seconds, double weight,
                      size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        /* AVX2 cannot convert integers. Each half goes into the mantissa of a power of 2, which is
         * then taken away; only the last addition rounds, and as a conversion does. */
        lanes rise = AT(values + i + 1) - AT(values + i);
        real_lanes high = (real_lanes)(rise >> 32 | UINT64_C(0x4530000000000000));
        real_lanes low = (real_lanes)((rise & UINT32_MAX) | UINT64_C(0x4330000000000000));
        real_lanes real = (high - (0x1p84 + 0x1p52)) + low;
        *(real_lanes *)(rates + i) += weight * (real / *(const real_lanes *)(seconds + i));
    }
    for (; i < count; i++)
        rates[i] += weight * ((double)(values[i + 1] - values[i]) / seconds[i]);
}

INLINE void add_known(struct moments moments, const double *values, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        /* All ones, but for NaN, whose bits are above those of infinity. */
        lanes known = ((UINT64_C(0x7ff0000000000000) - (AT(values + i) & INT64_MAX)) >> 63) - 1;
        real_lanes value = (real_lanes)(AT(values + i) & known);
        *(real_lanes *)(moments.counts + i) +=
            (real_lanes)((lanes)(real_lanes){1, 1, 1, 1} & known);
        *(real_lanes *)(moments.sums + i) += value;
        *(real_lanes *)(moments.squares + i) += value * value;
    }
    for (; i < count; i++) {
        if (!isnan(values[i])) {
            moments.counts[i]++;
            moments.sums[i] += values[i];
            moments.squares[i] += values[i] * values[i];
        }
    }
}

const struct kernels portable_kernels = {find_odd_step, find_other_state, add,      fill,
                                         scale,         add_rates,        add_known};

#ifdef __x86_64__
#define AVX2 static __attribute__((target("avx2")))

AVX2 size_t find_odd_step_avx2(const uint64_t *values, const uint64_t *limits, size_t first,
                               size_t count)
{
    return find_odd_step(values, limits, first, count);
}

AVX2 size_t find_other_state_avx2(const uint8_t *states, uint8_t state, uint8_t ignored,
                                  size_t first, size_t count)
{
    return find_other_state(states, state, ignored, first, count);
}

AVX2 void add_avx2(uint64_t *values, size_t count, uint64_t amount)
{
    add(values, count, amount);
}

AVX2 void fill_avx2(uint64_t *values, size_t count, uint64_t value)
{
    fill(values, count, value);
}

AVX2 size_t scale_avx2(uint64_t *values, size_t count, uint64_t factor)
{
    return scale(values, count, factor);
}

AVX2 void add_rates_avx2(double *rates, const uint64_t *values, const double *seconds,
                         double weight, size_t count)
{
    add_rates(rates, values, seconds, weight, count);
}

AVX2 void add_known_avx2(struct moments moments, const double *values, size_t count)
{
    add_known(moments, values, count);
}
#endif

const struct kernels *best_kernels(void)
{
#ifdef __x86_64__
    static const struct kernels avx2 = {
        find_odd_step_avx2, find_other_state_avx2, add_avx2,      fill_avx2,
        scale_avx2,         add_rates_avx2,        add_known_avx2};
    if (__builtin_cpu_supports("avx2"))
        return &avx2;
#endif
    return &portable_kernels;
}
