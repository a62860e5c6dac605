/* A key is plain where it is always present and needs no correction. A summary only counts such a
 * key unless a signal uses it, so on a shared host this is found out once for all jobs. */
#ifndef READER_SERIES_PLAIN_H
#define READER_SERIES_PLAIN_H

#include "reader/series/survey.h"

/* Fills in `plain` for the blocks that all jobs share. False if memory ran out, here and below. */
bool find_plain_keys(struct chunk *chunk);

/* Moves to the table's plain columns those that are plain in all pieces, and are not needed. */
bool set_plain_keys_aside(struct survey *survey);

#endif
