/* A hash table that finds items in the caller's array, by their numbers from 1. It holds no keys,
 * so the caller compares those. A zeroed one is empty. names.h and lookup.h are ready-made uses. */
#ifndef BASE_HASH_TABLE_H
#define BASE_HASH_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_table {
    struct hash_slot *slots;
    size_t n_slots, count;
};

struct hash_slot {
    uint32_t hash, number; /* a number of 0 marks a free slot */
};

/* Stored files hold such hashes, so it must not change. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline uint32_t hash_shorten(uint64_t hash)
{
    return (uint32_t)(hash_mix(hash, hash >> 29) >> 32);
}

/* The number of the next item that may have this hash, or 0. Start with *step at 0. */
static inline uint32_t hash_table_next(const struct hash_table *table, uint64_t hash, size_t *step)
{
    for (uint32_t wanted = hash_shorten(hash); table->slots;) {
        struct hash_slot slot = table->slots[(wanted + (*step)++) & (table->n_slots - 1)];
        if (!slot.number || slot.hash == wanted)
            return slot.number;
    }
    return 0;
}

/* False if memory ran out. It allocates only to hold more items than it ever has. */
bool hash_table_add(struct hash_table *table, uint64_t hash, size_t number);

/* The item must be there. */
void hash_table_remove(struct hash_table *table, uint64_t hash, size_t number);

/* Empties it, and keeps its room. */
void hash_table_clear(struct hash_table *table);

void hash_table_free(struct hash_table *table);

#endif
