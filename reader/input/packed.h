/* What only an input of a packed file can do, for those who read its values by column. */
#ifndef READER_INPUT_PACKED_H
#define READER_INPUT_PACKED_H

#include "reader/input/input.h"
#include "record/packed/file.h"

const struct packed_file *packed_input_file(const struct input *input);

/* Reports what input_values would of the file's source for a sample, and reads no values. */
void packed_input_replay(struct input *input, size_t sample, const char *type);

#endif
