#include "base/lookup.h"

#include <stdbool.h>
#include <stdlib.h>

struct lookup_slot {
    uint64_t a, b;
    uint32_t number;
    bool used;
};

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
    return value ^ value >> 29;
}

static struct lookup_slot *slot_of(const struct lookup *lookup, uint64_t a, uint64_t b)
{
    size_t mask = lookup->n_slots - 1, at = mix(mix(a) + b) & mask;
    while (lookup->slots[at].used && (lookup->slots[at].a != a || lookup->slots[at].b != b))
        at = (at + 1) & mask;
    return &lookup->slots[at];
}

uint32_t lookup_get(const struct lookup *lookup, uint64_t a, uint64_t b)
{
    return lookup->n_slots ? slot_of(lookup, a, b)->number : 0;
}

static bool grow(struct lookup *lookup)
{
    struct lookup grown = {NULL, lookup->n_slots ? lookup->n_slots * 2 : 64, lookup->count};
    if (!(grown.slots = calloc(grown.n_slots, sizeof *grown.slots)))
        return false;
    for (size_t i = 0; i < lookup->n_slots; i++)
        if (lookup->slots[i].used)
            *slot_of(&grown, lookup->slots[i].a, lookup->slots[i].b) = lookup->slots[i];
    free(lookup->slots);
    *lookup = grown;
    return true;
}

uint32_t *lookup_place(struct lookup *lookup, uint64_t a, uint64_t b)
{
    if (lookup->count * 4 >= lookup->n_slots * 3 && !grow(lookup))
        return NULL;
    struct lookup_slot *slot = slot_of(lookup, a, b);
    if (!slot->used) {
        *slot = (struct lookup_slot){a, b, 0, true};
        lookup->count++;
    }
    return &slot->number;
}

void lookup_free(struct lookup *lookup)
{
    free(lookup->slots);
    *lookup = (struct lookup){0};
}
