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

static ssize_t find(const struct names *names, const char *name, uint64_t hash)
{
    for (size_t step = 0, number; (number = hash_table_next(&names->table, hash, &step));)
        if (strcmp(names->list.items[number - 1], name) == 0)
            return (ssize_t)number - 1;
    return -1;
}

ssize_t names_find(const struct names *names, const char *name)
{
    return names->list.count ? find(names, name, names_hash(name)) : -1;
}

ssize_t names_add(struct names *names, const char *name)
{
    uint64_t hash = names_hash(name);
    ssize_t found = find(names, name, hash);
    if (found >= 0)
        return found;
    const char *copy = arena_strdup(&names->text, name);
    if (!copy || !ARRAY_RESERVE(names->list, names->list.count + 1) ||
        !hash_table_add(&names->table, hash, names->list.count + 1))
        return -1;
    names->list.items[names->list.count] = copy;
    return (ssize_t)names->list.count++;
}

void names_free(struct names *names)
{
    free(names->list.items);
    hash_table_free(&names->table);
    arena_free(&names->text);
    *names = (struct names){0};
}
