#include "base/lookup.h"

#include <stdlib.h>

static uint64_t hash_of(uint64_t a, uint64_t b)
{
    return hash_mix(hash_mix(0, a), b);
}

static struct lookup_entry *find(const struct lookup *lookup, uint64_t a, uint64_t b)
{
    uint64_t hash = hash_of(a, b);
    for (size_t step = 0, number; (number = hash_table_next(&lookup->table, hash, &step));) {
        struct lookup_entry *entry = &lookup->entries.items[number - 1];
        if (entry->a == a && entry->b == b)
            return entry;
    }
    return NULL;
}

static struct lookup_entry *find_or_add(struct lookup *lookup, uint64_t a, uint64_t b)
{
    struct lookup_entry *entry = find(lookup, a, b);
    size_t count = lookup->entries.count;
    if (entry || !ARRAY_RESERVE(lookup->entries, count + 1) ||
        !hash_table_add(&lookup->table, hash_of(a, b), count + 1))
        return entry;
    lookup->entries.items[count] = (struct lookup_entry){.a = a, .b = b};
    return &lookup->entries.items[lookup->entries.count++];
}

uint32_t lookup_get(const struct lookup *lookup, uint64_t a, uint64_t b)
{
    const struct lookup_entry *entry = find(lookup, a, b);
    return entry ? entry->number : 0;
}

void *lookup_get_pointer(const struct lookup *lookup, uint64_t a, uint64_t b)
{
    const struct lookup_entry *entry = find(lookup, a, b);
    return entry ? entry->pointer : NULL;
}

uint32_t *lookup_place(struct lookup *lookup, uint64_t a, uint64_t b)
{
    struct lookup_entry *entry = find_or_add(lookup, a, b);
    return entry ? &entry->number : NULL;
}

bool lookup_put_pointer(struct lookup *lookup, uint64_t a, uint64_t b, void *pointer)
{
    struct lookup_entry *entry = find_or_add(lookup, a, b);
    if (entry)
        entry->pointer = pointer;
    return entry;
}

/* The last entry takes its place. */
void lookup_remove(struct lookup *lookup, uint64_t a, uint64_t b)
{
    struct lookup_entry *entry = find(lookup, a, b);
    if (!entry)
        return;
    size_t number = (size_t)(entry - lookup->entries.items) + 1, last = lookup->entries.count--;
    hash_table_remove(&lookup->table, hash_of(a, b), number);
    if (number == last)
        return;
    *entry = lookup->entries.items[last - 1];
    hash_table_remove(&lookup->table, hash_of(entry->a, entry->b), last);
    hash_table_add(&lookup->table, hash_of(entry->a, entry->b), number);
}

void lookup_free(struct lookup *lookup)
{
    free(lookup->entries.items);
    hash_table_free(&lookup->table);
    *lookup = (struct lookup){0};
}
