/* Bytes fetched from servers, in the user's cache folder. Processes and threads may share it.
 * It never fails: what cannot be kept or found is fetched again. */
#ifndef STORE_CACHE_H
#define STORE_CACHE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cache {
    int folder; /* -1 if there is none */
    uint64_t limit;
};

/* Finds or makes jobstats' folder in the user's cache folder. False if there is no safe one. */
bool cache_find_folder(char folder[PATH_MAX]);

void cache_open(struct cache *cache, uint64_t limit);
void cache_close(struct cache *cache);

/* A key must stand for the same bytes for ever. `out` may be overwritten even on a miss. */
bool cache_get(const struct cache *cache, const char *key, void *out, size_t size);
void cache_put(const struct cache *cache, const char *key, const void *data, size_t size);

#endif
