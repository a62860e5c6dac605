/* Finding a job reads no values, so most of a TACC Stats file only goes through here. */
#ifndef READER_INPUT_TACC_SKIP_H
#define READER_INPUT_TACC_SKIP_H

#include <stdint.h>

/* From the start of a line, gives the start of that or a later one, and counts the lines passed.
 * All that it reaches start with a byte from 'a' to 0x7f, as types' names do. */
const char *tacc_skip_values(const char *start, const char *end, uint64_t *line_number);

#endif
