/* The three forms in which servers list files. */
#ifndef STORE_LISTINGS_H
#define STORE_LISTINGS_H

#include "store/folder.h"
#include "store/libraries.h"

enum {
    LARGEST_PAGE = 64 << 20
};

/* One answer. A zeroed one is empty. */
struct page {
    ARRAY(struct stored_file) entries; /* path, size, modified and version; mode for a folder */
    const char *next;                  /* S3: the token of the next page, or NULL */
    struct arena memory;
};

/* These return 0, -ENOMEM, or -EPROTO with a cause that quotes nothing from the answer. Names are
 * decoded, but not yet known to be safe. */

/* ListObjectsV2. The paths are keys. */
int page_parse_s3(const struct libraries *libraries, const char *text, size_t size,
                  struct page *page, struct js_error *error);

/* PROPFIND of depth 1 on `folder`, a decoded path with no final slash. The paths have no slash.
 * -ENOENT if it is a file. */
int page_parse_webdav(const struct libraries *libraries, const char *text, size_t size,
                      const char *folder, struct page *page, struct js_error *error);

/* nginx's autoindex_format json. The paths have no slash. */
int page_parse_autoindex(const char *text, size_t size, struct page *page, struct js_error *error);

void page_free(struct page *page);

/* Nanoseconds, in whole seconds, of a date as HTTP or S3 spell it; 0 if it is none. */
int64_t server_time(const char *text);

uint64_t etag_version(const char *etag);

#endif
