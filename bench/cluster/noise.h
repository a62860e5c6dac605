/* Seeded noise for the simulations. */
#ifndef BENCH_CLUSTER_NOISE_H
#define BENCH_CLUSTER_NOISE_H

#include <stdint.h>

/* SplitMix64. */
static inline uint64_t noise_draw(uint64_t *random)
{
    uint64_t z = *random += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

/* From -1 to 1, and mostly near 0. */
static inline double noise_wobble(uint64_t *random)
{
    uint64_t bits = noise_draw(random);
    return (double)(int32_t)bits * (double)(uint32_t)(bits >> 32) * 0x1p-63;
}

static inline double noise_between(uint64_t *random, double low, double high)
{
    return low + (high - low) * (double)(noise_draw(random) >> 11) * 0x1p-53;
}

#endif
