/* How the keys of a type in a file become a table's columns. */
#ifndef READER_SERIES_LAYOUT_H
#define READER_SERIES_LAYOUT_H

#include "reader/series/schema_cache.h"

enum {
    NO_COLUMN = -1,
    NOT_ROUTED = -2
};

struct layout {
    const struct rec_type *type;
    struct known_schema *known;
    unsigned per; /* as in struct catalog_key */
    int *columns; /* for each key that is not a slot; NO_COLUMN; or NOT_ROUTED until layout_route */
    bool is_alone; /* none of its columns can be in the table already */
    ARRAY(struct decoded_word) words;
};

/* Fills a zeroed layout for the table's type. Route its keys before making another. 0 or -ENOMEM.
 */
int layout_make(struct known_schema *known, struct js_table *table, struct layout *layout);

/* The column for a slot that holds this word, added if it is new; NO_COLUMN; or -ENOMEM. */
int layout_decode(struct layout *layout, struct js_table *table, size_t key, uint64_t word);

/* The same for a key that is not a slot. Columns come in the order that they are asked for. */
int layout_route(struct layout *layout, struct js_table *table, size_t key);

void layout_free(struct layout *layout);

#endif
