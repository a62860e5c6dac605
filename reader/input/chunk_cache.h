/* Samples that a scan kept of compressed files, which saves inflating those again. Its size is
 * bounded, and threads may share it. */
#ifndef READER_INPUT_CHUNK_CACHE_H
#define READER_INPUT_CHUNK_CACHE_H

#include "reader/input/chunk.h"

/* All samples of one file section, from `first` to `last`. */
struct cached_samples {
    const char *path;
    size_t member;
    uint64_t section; /* the position of its first sample */
    uint64_t stamp;
    struct instant first, last;
    ARRAY(struct chunk *) chunks;
};

struct chunk_cache *chunk_cache_new(void); /* NULL without memory */
void chunk_cache_free(struct chunk_cache *cache);

/* Empties it, unless it was last filled for this job. */
void chunk_cache_turn_to(struct chunk_cache *cache, const char *job);

bool chunk_cache_is_full(struct chunk_cache *cache);

/* Takes over the chunk, if there is room for it. */
bool chunk_cache_admit(struct chunk_cache *cache, struct cached_samples *samples,
                       struct chunk *chunk);

/* Takes over the samples' chunks. If memory runs out they are only not kept. */
void chunk_cache_put(struct chunk_cache *cache, struct cached_samples *samples);

/* Gives `wanted` the chunks and the stamp of samples that include its own, if there are such. */
bool chunk_cache_get(struct chunk_cache *cache, struct cached_samples *wanted);

/* Releases its chunks. */
void cached_samples_clear(struct cached_samples *samples);

#endif
