/* The loops that every value goes through, built once for any CPU and once for AVX2. */
#ifndef READER_SERIES_KERNELS_H
#define READER_SERIES_KERNELS_H

#include <stddef.h>
#include <stdint.h>

struct moments {
    double *counts, *sums, *squares;
};

struct kernels {
    /* The first row from `first` (1 or more) whose value falls, rises by more than limits[row]
     * (which is under 2^63), or is, or follows, 2^63 or more. `count` if there is none. */
    size_t (*find_odd_step)(const uint64_t *values, const uint64_t *limits, size_t first,
                            size_t count);

    /* The first row from `first` whose state is another, but for the bits of `ignored`; else
     * `count`. */
    size_t (*find_other_state)(const uint8_t *states, uint8_t state, uint8_t ignored, size_t first,
                               size_t count);

    void (*add)(uint64_t *values, size_t count, uint64_t amount); /* modulo 2^64 */
    void (*fill)(uint64_t *values, size_t count, uint64_t value);

    /* Multiplies the first values, for as long as that is quick and safe. Gives how many. */
    size_t (*scale)(uint64_t *values, size_t count, uint64_t factor);

    /* Adds the weighted rates of a counter that has count + 1 values and never falls. */
    void (*add_rates)(double *rates, const uint64_t *values, const double *seconds, double weight,
                      size_t count);

    /* Adds each value that is not NaN to the moments at its own place. */
    void (*add_known)(struct moments moments, const double *values, size_t count);
};

extern const struct kernels portable_kernels;

/* The fastest that this CPU can run. */
const struct kernels *best_kernels(void);

#endif
