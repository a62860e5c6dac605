/* A packed file that is read in parts: its footer, and then the chunks that are wanted. */
#ifndef READER_INPUT_RANGES_H
#define READER_INPUT_RANGES_H

#include "jobstats.h"
#include "reader/input/files.h"
#include "record/packed/file.h"

struct ranges {
    struct packed_source source; /* serves what has been fetched, and reads the rest */
    struct archive_file file;
    ARRAY(struct store_range) list; /* by offset */
    char *fetched;
    struct store_range tail;
    int failure;
    struct js_error error; /* of the failure */
};

/* 1 if it is open; 0 if it is not named, or does not end, as a packed file does; or -errno. It must
 * not be moved, and must be closed in any case. */
int ranges_open(struct ranges *ranges, const struct js_archive *archive, const char *path);

/* Gives the first failure to read, which the layers above cannot tell from a lack of memory; else
 * `result`. Fills *error if that is a failure. */
int ranges_close(struct ranges *ranges, int result, struct js_error *error);

/* Drops the ranges that were listed and fetched. */
void ranges_forget(struct ranges *ranges);

/* Lists a range, which lies after those before it. False if memory ran out. */
bool ranges_want(struct ranges *ranges, uint64_t offset, size_t size);

/* Fetches all that were listed, at once. 0 or -errno. */
int ranges_fetch(struct ranges *ranges);

#endif
