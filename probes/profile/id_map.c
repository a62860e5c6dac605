#include "probes/profile/id_map.h"

#include <stdlib.h>

static size_t home_of(const struct id_map *map, uint64_t key)
{
    uint64_t mixed = (key ^ key >> 29) * 0x9e3779b97f4a7c15;
    return (mixed >> 32) & (map->n_slots - 1);
}

static size_t place_of(const struct id_map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].key && map->slots[at].key != key)
        at = (at + 1) & (map->n_slots - 1);
    return at;
}

union id_value id_map_get(const struct id_map *map, uint64_t key)
{
    return map->slots ? map->slots[place_of(map, key)].value : (union id_value){0};
}

static bool grow(struct id_map *map)
{
    struct id_map larger = {.n_slots = map->n_slots ? 2 * map->n_slots : 64, .count = map->count};
    larger.slots = calloc(larger.n_slots, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->n_slots; i++)
        if (map->slots[i].key)
            larger.slots[place_of(&larger, map->slots[i].key)] = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

bool id_map_put(struct id_map *map, uint64_t key, union id_value value)
{
    if (2 * map->count >= map->n_slots && !grow(map))
        return false;
    map->slots[place_of(map, key)] = (struct id_slot){key, value};
    map->count++;
    return true;
}

bool id_map_put_pointer(struct id_map *map, uint64_t key, void *pointer)
{
    return id_map_put(map, key, (union id_value){.pointer = pointer});
}

/* Moves up those that the hole would hide. */
void id_map_remove(struct id_map *map, uint64_t key)
{
    size_t mask = map->n_slots - 1, hole = map->slots ? place_of(map, key) : 0;
    if (!map->slots || !map->slots[hole].key)
        return;
    for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct id_slot){0};
    map->count--;
}
