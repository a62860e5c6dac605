/* Read-only memory that lies in a nameless temporary file, for what is too large to hold. */
#ifndef READER_SERIES_PAGE_FILE_H
#define READER_SERIES_PAGE_FILE_H

#include "reader/input/chunk.h"

struct page_file;

int page_file_new(struct page_file **page_file, struct js_error *error);
void page_file_free(struct page_file *page_file);

/* Sets an address, whose bytes can be read once they have been written. */
int page_file_reserve(struct page_file *page_file, size_t size, void **address,
                      struct js_error *error);
int page_file_write(struct page_file *page_file, void *address, const void *data, size_t size,
                    struct js_error *error);

/* Moves there the columns of a chunk that nothing else refers to. */
int page_file_take_columns(struct page_file *page_file, struct chunk *chunk,
                           struct js_error *error);

/* Gives back the pages that have been read; they come again when needed. It accepts NULL. */
void page_file_release_pages(const struct page_file *page_file);

#endif
