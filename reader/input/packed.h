/* What only an input of a packed file can do, for those who read its values by column. */
#ifndef READER_INPUT_PACKED_H
#define READER_INPUT_PACKED_H

#include "reader/input/input.h"
#include "record/packed.h"

const struct packed_file *packed_input_file(const struct input *input);

/* The block and row of the current sample. */
const struct packed_block *packed_input_place(const struct input *input, size_t *row);

/* Reports what input_values would of the file's source, and reads no values. */
void packed_input_replay(struct input *input, const char *type, struct problems *problems);

/* Hands over the file, which then outlasts the input. It can only be closed after this. */
struct packed_file *packed_input_release(struct input *input);

#endif
