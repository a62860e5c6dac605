/* A hash table from a pair of integers to a number. A zeroed one is empty. */
#ifndef BASE_LOOKUP_H
#define BASE_LOOKUP_H

#include <stddef.h>
#include <stdint.h>

struct lookup {
    struct lookup_slot *slots;
    size_t n_slots, count;
};

/* The pair's number; 0 if it has none. */
uint32_t lookup_get(const struct lookup *lookup, uint64_t a, uint64_t b);

/* Where the pair's number is kept, until the next call; 0 at first. NULL without memory. */
uint32_t *lookup_place(struct lookup *lookup, uint64_t a, uint64_t b);

void lookup_free(struct lookup *lookup);

#endif
