/* A hash table from numbers to numbers, in which 0 is neither. A zeroed one is empty;
 * free(slots) releases it. */
#ifndef PROBES_PROFILE_ID_MAP_H
#define PROBES_PROFILE_ID_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

union id_value {
    uint64_t number;
    void *pointer;
};

struct id_map {
    struct id_slot {
        uint64_t key;
        union id_value value;
    } * slots;
    size_t n_slots, count;
};

/* Zero if the key is not there. */
union id_value id_map_get(const struct id_map *map, uint64_t key);

/* The key must be new. False if memory ran out. */
bool id_map_put(struct id_map *map, uint64_t key, union id_value value);
bool id_map_put_pointer(struct id_map *map, uint64_t key, void *pointer);

void id_map_remove(struct id_map *map, uint64_t key);

#endif
