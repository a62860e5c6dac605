#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool array_grow(void *address_of_items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = *capacity ? *capacity * 2 : 4;
    if (grown < needed)
        grown = needed;
    char *items;
    memcpy(&items, address_of_items, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(address_of_items, &items, sizeof items);
    *capacity = grown;
    return true;
}

void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}
