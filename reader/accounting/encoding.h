/* Text as Windows and spreadsheets save it. */
#ifndef READER_ACCOUNTING_ENCODING_H
#define READER_ACCOUNTING_ENCODING_H

#include "base/arena.h"
#include "reader/input/loader.h"

/* Drops a byte order mark, and turns UTF-16 into UTF-8 and lone carriage returns into newlines.
 * 1 if the contents now lie in `converted`, 0 if they did not have to move, or -errno. */
int encoding_normalise(struct contents *contents, struct bytes *converted);

/* The text itself if it is UTF-8; else a copy, read as Windows-1252. NULL without memory. */
const char *encoding_repair(const char *text, struct arena *memory);

#endif
