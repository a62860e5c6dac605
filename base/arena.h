/* Many allocations with one lifetime. A zeroed arena is empty. All return NULL without memory. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_block *newest;
    size_t bytes; /* held from malloc */
};

void *arena_alloc(struct arena *arena, size_t count, size_t size); /* zeroed */
void *arena_take(struct arena *arena, size_t count, size_t size);  /* not zeroed */
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Forgets the contents, but keeps one block, so that steady reuse allocates nothing. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#endif
