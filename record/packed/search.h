/* Finds the model that spells a column in the fewest bits. Any choice is lossless. */
#ifndef RECORD_PACKED_SEARCH_H
#define RECORD_PACKED_SEARCH_H

#include "record/packed/model.h"

enum {
    MOST_NEIGHBOURS = 48,
    BIT = 256 /* costs are in 256ths of a bit */
};

/* A column that another may build on. */
struct neighbour {
    size_t keys_back, device;
    const uint64_t *values; /* in the rows where the other has its values */
    unsigned cost;          /* of naming it, and of having to decode it */
};

struct column_search {
    const uint64_t *values;
    size_t count; /* at least 2 */
    struct neighbour neighbours[MOST_NEIGHBOURS];
    size_t n_neighbours;
    const uint8_t *classes_before; /* as in struct key_stream */
    unsigned level_before;
};

struct coded_column {
    struct model model;
    uint64_t residues[PACKED_MAX_ROWS]; /* zigzagged; one fewer than the values */
    uint8_t classes[PACKED_MAX_ROWS], symbols[PACKED_MAX_ROWS];
    uint64_t cost;
};

struct symbol_costs {
    uint16_t of[N_CLASSES][N_CODES];
};

void symbol_costs_init(struct symbol_costs *costs);

/* Returns the one of the two `scratch` columns that holds the best. */
const struct coded_column *search_column(const struct column_search *search,
                                         const struct symbol_costs *costs,
                                         struct coded_column scratch[2]);

#endif
