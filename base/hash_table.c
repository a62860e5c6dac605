#include "base/hash_table.h"

#include <stdlib.h>

/* The first place from the hash's own that holds this number, which is 0 for a free one. */
static size_t place_of(const struct hash_table *table, uint32_t hash, size_t number)
{
    size_t mask = table->n_slots - 1, at = hash & mask;
    while (table->slots[at].number != number)
        at = (at + 1) & mask;
    return at;
}

static bool grow(struct hash_table *table)
{
    struct hash_table grown = {NULL, table->n_slots ? table->n_slots * 2 : 32, table->count};
    if (!(grown.slots = calloc(grown.n_slots, sizeof *grown.slots)))
        return false;
    for (size_t i = 0; i < table->n_slots; i++)
        if (table->slots[i].number)
            grown.slots[place_of(&grown, table->slots[i].hash, 0)] = table->slots[i];
    free(table->slots);
    *table = grown;
    return true;
}

bool hash_table_add(struct hash_table *table, uint64_t hash, size_t number)
{
    if (number > UINT32_MAX || (table->count * 4 >= table->n_slots * 3 && !grow(table)))
        return false;
    struct hash_slot slot = {hash_shorten(hash), (uint32_t)number};
    table->slots[place_of(table, slot.hash, 0)] = slot;
    table->count++;
    return true;
}

/* Moves up those that the hole would hide. */
void hash_table_remove(struct hash_table *table, uint64_t hash, size_t number)
{
    size_t mask = table->n_slots - 1, hole = place_of(table, hash_shorten(hash), number);
    for (size_t at = (hole + 1) & mask; table->slots[at].number; at = (at + 1) & mask) {
        if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole] = (struct hash_slot){0};
    table->count--;
}

void hash_table_clear(struct hash_table *table)
{
    for (size_t i = 0; i < table->n_slots; i++)
        table->slots[i].number = 0;
    table->count = 0;
}

void hash_table_free(struct hash_table *table)
{
    free(table->slots);
    *table = (struct hash_table){0};
}
