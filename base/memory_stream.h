/* A stream that writes into memory. */
#ifndef BASE_MEMORY_STREAM_H
#define BASE_MEMORY_STREAM_H

#include <stdio.h>

/* As open_memstream, but fclose fails if anything was lost. glibc's then succeeds, and leaves the
 * text cut short or NULL. Free *text after any result. */
FILE *memory_stream_open(char **text, size_t *size);

#endif
