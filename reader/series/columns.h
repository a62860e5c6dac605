/* Makes chunks of a packed file, fetching and decoding only what is wanted. */
#ifndef READER_SERIES_COLUMNS_H
#define READER_SERIES_COLUMNS_H

#include "reader/input/sample_file.h"
#include "reader/series/schema_cache.h"

/* Consecutive samples of one block of the file. */
struct row_range {
    const struct packed_block *block;
    size_t first_row, count;
};

/* Set the first four members, and list the row ranges in the file's order. */
struct column_reader {
    struct sample_file *file;
    struct schema_cache *schema_cache;
    struct wanted wanted;
    const struct owner *owner; /* whose devices are kept; NULL for all */
    ARRAY(struct row_range) row_ranges;

    size_t next, n_fetched;
    ARRAY(struct block) described; /* the latest at each place among a block's tables */
};

/* Fills a new chunk with the next row range. 0, -ENOMEM, or the failure of the file's ranges. */
int columns_read(struct column_reader *reader, struct chunk *chunk);
void columns_free(struct column_reader *reader);

#endif
