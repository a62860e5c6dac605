#include "reader/input/chunk_cache.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"

enum {
    MOST_BYTES = 48 << 20
};

struct chunk_cache {
    pthread_mutex_t lock;
    uint64_t job; /* a hash */
    atomic_size_t bytes;
    ARRAY(struct cached_samples) list;
    struct arena text;
};

struct chunk_cache *chunk_cache_new(void)
{
    struct chunk_cache *cache = calloc(1, sizeof *cache);
    if (cache)
        pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void cached_samples_clear(struct cached_samples *samples)
{
    while (samples->chunks.count)
        chunk_unref(samples->chunks.items[--samples->chunks.count]);
    free(samples->chunks.items);
    memset(&samples->chunks, 0, sizeof samples->chunks);
}

static void empty(struct chunk_cache *cache)
{
    while (cache->list.count)
        cached_samples_clear(&cache->list.items[--cache->list.count]);
    arena_free(&cache->text);
    cache->bytes = 0;
}

void chunk_cache_free(struct chunk_cache *cache)
{
    if (!cache)
        return;
    empty(cache);
    free(cache->list.items);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

void chunk_cache_turn_to(struct chunk_cache *cache, const char *job)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->job != names_hash(job))
        empty(cache);
    cache->job = names_hash(job);
    pthread_mutex_unlock(&cache->lock);
}

bool chunk_cache_is_full(struct chunk_cache *cache)
{
    return cache->bytes > MOST_BYTES;
}

bool chunk_cache_admit(struct chunk_cache *cache, struct cached_samples *samples,
                       struct chunk *chunk)
{
    cache->bytes += chunk->memory.bytes + chunk->columns.bytes;
    return !chunk_cache_is_full(cache) && ARRAY_PUSH(samples->chunks, chunk);
}

void chunk_cache_put(struct chunk_cache *cache, struct cached_samples *samples)
{
    struct cached_samples kept = *samples;
    pthread_mutex_lock(&cache->lock);
    if ((kept.path = arena_strdup(&cache->text, kept.path)) && ARRAY_PUSH(cache->list, kept))
        memset(&samples->chunks, 0, sizeof samples->chunks);
    pthread_mutex_unlock(&cache->lock);
    cached_samples_clear(samples);
}

static bool includes(const struct cached_samples *kept, const struct cached_samples *wanted)
{
    return kept->member == wanted->member && instant_order(kept->first, wanted->first) <= 0 &&
           instant_order(kept->last, wanted->last) >= 0 && text_equal(kept->path, wanted->path) &&
           kept->section == wanted->section;
}

bool chunk_cache_get(struct chunk_cache *cache, struct cached_samples *wanted)
{
    pthread_mutex_lock(&cache->lock);
    size_t end = cache->list.count;
    while (end && !includes(&cache->list.items[end - 1], wanted))
        end--;
    const struct cached_samples *kept = end ? &cache->list.items[end - 1] : NULL;
    if (kept && ARRAY_RESERVE(wanted->chunks, kept->chunks.count)) {
        wanted->stamp = kept->stamp;
        for (size_t i = 0; i < kept->chunks.count; i++)
            wanted->chunks.items[wanted->chunks.count++] = chunk_ref(kept->chunks.items[i]);
    }
    pthread_mutex_unlock(&cache->lock);
    return wanted->chunks.count;
}
