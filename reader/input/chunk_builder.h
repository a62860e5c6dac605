/* Turns the rows of an input into chunks. */
#ifndef READER_INPUT_CHUNK_BUILDER_H
#define READER_INPUT_CHUNK_BUILDER_H

#include "reader/input/chunk.h"

/* Set the first three members, and zero the rest. It reuses its memory. */
struct chunk_builder {
    const struct catalog *types;
    const char *type;          /* as in struct wanted */
    const struct owner *owner; /* whose devices are kept; NULL for all */

    struct chunk *chunk; /* NULL until it has a sample */
    unsigned generation;
    size_t n_cells;
    ARRAY(struct staged_table) tables;
};

/* Whether the input's sample can follow those that the builder has. */
bool chunk_builder_has_room(const struct chunk_builder *builder, const struct input *input);

/* Reads the values of the input's sample. The problems are that sample's too, and may be NULL.
 * 0 or -ENOMEM. */
int chunk_builder_add(struct chunk_builder *builder, struct input *input,
                      const struct problems *problems);

/* Hands over the samples so far; NULL if there are none. 0 or -ENOMEM. */
int chunk_builder_finish(struct chunk_builder *builder, struct chunk **chunk);
void chunk_builder_free(struct chunk_builder *builder);

#endif
