#include "base/names.h"

#include <stdlib.h>
#include <string.h>

uint64_t names_hash(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    return hash;
}

static uint32_t *slot_of(const struct names *names, const char *name)
{
    size_t mask = names->n_slots - 1, at = names_hash(name) & mask;
    while (names->slots[at] && strcmp(names->list.items[names->slots[at] - 1], name) != 0)
        at = (at + 1) & mask;
    return &names->slots[at];
}

ssize_t names_find(const struct names *names, const char *name)
{
    return names->n_slots ? (ssize_t)*slot_of(names, name) - 1 : -1;
}

static bool grow_slots(struct names *names)
{
    size_t n_slots = names->n_slots ? names->n_slots * 4 : 32;
    uint32_t *slots = calloc(n_slots, sizeof *slots);
    if (!slots)
        return false;
    free(names->slots);
    names->slots = slots;
    names->n_slots = n_slots;
    for (size_t i = 0; i < names->list.count; i++)
        *slot_of(names, names->list.items[i]) = (uint32_t)i + 1;
    return true;
}

ssize_t names_add(struct names *names, const char *name)
{
    if (names->list.count * 2 >= names->n_slots && !grow_slots(names))
        return -1;
    uint32_t *slot = slot_of(names, name);
    if (!*slot) {
        const char *copy = arena_strdup(&names->text, name);
        if (!copy || !ARRAY_PUSH(names->list, copy))
            return -1;
        *slot = (uint32_t)names->list.count;
    }
    return (ssize_t)*slot - 1;
}

void names_free(struct names *names)
{
    free(names->list.items);
    free(names->slots);
    arena_free(&names->text);
    *names = (struct names){0};
}
