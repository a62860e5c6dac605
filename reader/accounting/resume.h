/* Going on in a file that has grown. The text to read is then the lines that gave the layout,
 * followed by the new bytes. */
#ifndef READER_ACCOUNTING_RESUME_H
#define READER_ACCOUNTING_RESUME_H

#include "reader/accounting/reading.h"

/* Loads that text into `buffer` and sets up `reading`, which has its reader and name. Sets
 * next->join_checksum. 1 if it did; 0 if the whole file must be read; or -ENOMEM. */
int resume_load(const struct accounting_resume *last, struct accounting_reading *reading,
                struct bytes *buffer, struct accounting_resume *next, struct js_error *error);

/* The checksum of the join, for a file that ends where `end` points and has this size. */
uint64_t resume_join_checksum(const char *end, uint64_t size);

/* Fills in the rest of `next` from a finished reading. last->size is the place of reading->resume
 * in the file. It leaves next->size at 0 if more bytes could change what was read. */
void resume_note(const struct accounting_resume *last, const struct accounting_reading *reading,
                 struct accounting_resume *next);

#endif
