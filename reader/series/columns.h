/* Fills a fragment from a packed file by column, fetching and decoding only what is wanted. */
#ifndef READER_SERIES_COLUMNS_H
#define READER_SERIES_COLUMNS_H

#include "reader/input/ranges.h"
#include "reader/series/schema_cache.h"

/* Samples of one block of the file that follow one another, there and in the fragment. */
struct excerpt {
    const struct packed_block *block;
    size_t first_row, count, first_sample;
};

/* Start with the first four members, and the rest zeroed. */
struct column_reader {
    struct fragment *fragment;
    struct input *input;
    struct schema_cache *schema_cache;
    struct wanted wanted;
    ARRAY(struct excerpt) excerpts;
};

/* Keeps the input's current sample, as yet with no values. 0 or -ENOMEM. */
int columns_add_sample(struct column_reader *reader, const char *job);

/* Gives the samples their values. The fragment takes over the input's file. 0, -ENOMEM, or the
 * failure of the ranges. */
int columns_finish(struct column_reader *reader, struct ranges *ranges, struct loader *loader);

#endif
