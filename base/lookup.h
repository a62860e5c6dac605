/* A map from a pair of integers to a number or a pointer. A zeroed one is empty. */
#ifndef BASE_LOOKUP_H
#define BASE_LOOKUP_H

#include "base/array.h"
#include "base/hash_table.h"

struct lookup_entry {
    uint64_t a, b;
    union {
        void *pointer;
        uint32_t number;
    };
};

struct lookup {
    ARRAY(struct lookup_entry) entries; /* in no order */
    struct hash_table table;
};

/* 0 or NULL if the pair has none. */
uint32_t lookup_get(const struct lookup *lookup, uint64_t a, uint64_t b);
void *lookup_get_pointer(const struct lookup *lookup, uint64_t a, uint64_t b);

/* Where the pair's number is kept, until the next call; 0 at first. NULL without memory. */
uint32_t *lookup_place(struct lookup *lookup, uint64_t a, uint64_t b);

/* False if memory ran out. */
bool lookup_put_pointer(struct lookup *lookup, uint64_t a, uint64_t b, void *pointer);

void lookup_remove(struct lookup *lookup, uint64_t a, uint64_t b);
void lookup_free(struct lookup *lookup);

#endif
