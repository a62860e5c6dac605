/* Read-only memory that lies in a nameless temporary file, for what is too large to hold. */
#ifndef READER_SERIES_SPOOL_H
#define READER_SERIES_SPOOL_H

#include "reader/input/chunk.h"

struct spool;

int spool_new(struct spool **spool, struct js_error *error);
void spool_free(struct spool *spool);

/* Sets an address, whose bytes can be read once they have been written. */
int spool_reserve(struct spool *spool, size_t size, void **address, struct js_error *error);
int spool_write(struct spool *spool, void *address, const void *data, size_t size,
                struct js_error *error);

/* Moves there the columns of a chunk that nothing else refers to. */
int spool_take_columns(struct spool *spool, struct chunk *chunk, struct js_error *error);

/* Gives back the pages that have been read; they come again when needed. It accepts NULL. */
void spool_release_pages(const struct spool *spool);

#endif
