/* Growing arrays. A zeroed one is empty; free(a.items) releases it. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

#define ARRAY(type)                                                   \
    struct {                                                          \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
        size_t count, capacity;                                       \
    }

/* Makes room for `needed` items; new room is zeroed. False if memory ran out. */
#define ARRAY_RESERVE(a, needed)                \
    (((a).items && (needed) <= (a).capacity) || \
     (array_grow(&(a).items, &(a).capacity, needed, sizeof *(a).items) && (a).items))

/* Appends a copy of the item. False if memory ran out. */
#define ARRAY_PUSH(a, ...) \
    (ARRAY_RESERVE(a, (a).count + 1) && ((a).items[(a).count] = (__VA_ARGS__), (a).count++, true))

/* An empty array's items may be NULL, and C leaves even NULL + 0 undefined. */
#define ARRAY_EACH(item, a)                                                                    \
    for (__typeof__(*(a).items) *(item) = (a).items; (item) && (item) < (a).items + (a).count; \
         (item)++)

#define ARRAY_SORT(a, compare) array_sort((a).items, (a).count, sizeof *(a).items, compare)

bool array_grow(void *address_of_items, size_t *capacity, size_t needed, size_t item_size);

/* qsort, but an empty array may be NULL. */
void array_sort(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *));

/* -1, 0 or 1, for comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
