#include "reader/input/tacc_skip.h"

#include <stddef.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    STRIDE = 64
};

/* Each of these stops at the first stride that has a line with another start. */

static const char *skip_strides(const char *at, const char *end, uint64_t *line_number)
{
    typedef signed char vector __attribute__((vector_size(16)));
    for (uint64_t halves[2]; end - at > STRIDE; at += STRIDE) {
        vector here, next, n_newlines = {0}, stops = {0};
#pragma GCC unroll 4
        for (size_t i = 0; i < STRIDE; i += sizeof here) {
            memcpy(&here, at + i, sizeof here);
            memcpy(&next, at + i + 1, sizeof next);
            n_newlines -= here == '\n';
            stops |= (here == '\n') & (next < 'a');
        }
        memcpy(halves, &stops, sizeof halves);
        if (halves[0] | halves[1])
            break;
        memcpy(halves, &n_newlines, sizeof halves);
        *line_number += (halves[0] + halves[1]) * 0x0101010101010101 >> 56;
    }
    return at;
}

#ifdef __x86_64__
__attribute__((target("avx2,popcnt"))) static const char *
skip_strides_avx2(const char *at, const char *end, uint64_t *line_number)
{
    const __m256i newline = _mm256_set1_epi8('\n'), letter = _mm256_set1_epi8('a');
    uint64_t n_lines = 0;
    for (; end - at > STRIDE; at += STRIDE) {
        uint64_t newlines = 0, others = (uint64_t)((signed char)at[STRIDE] < 'a') << 63;
#pragma GCC unroll 2
        for (int i = 0; i < STRIDE; i += 32) {
            __m256i here = _mm256_loadu_si256((const __m256i *)(at + i));
            newlines |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(here, newline))
                        << i;
            others |=
                (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(letter, here)) << i >> 1;
        }
        if (newlines & others)
            break;
        n_lines += (uint64_t)__builtin_popcountll(newlines);
    }
    *line_number += n_lines;
    return at;
}
#endif

const char *tacc_skip_values(const char *start, const char *end, uint64_t *line_number)
{
    const char *at = start;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        at = skip_strides_avx2(at, end, line_number);
#endif
    at = skip_strides(at, end, line_number);
    const char *newline = memrchr(start, '\n', (size_t)(at - start));
    return newline ? newline + 1 : start;
}
