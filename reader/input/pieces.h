/* A live file, plain or in segments, of which only a piece is in memory at a time. */
#ifndef READER_INPUT_PIECES_H
#define READER_INPUT_PIECES_H

#include "reader/input/files.h"
#include "reader/input/segments.h"

struct pieces {
    struct file_parts parts;
    struct archive_file plain; /* open if the file is one local file */
    uint64_t size;             /* of all parts; holes take no room */
    bool is_plain, has_holes;
    struct bytes *buffer;
    uint64_t offset;       /* of the buffer's first byte */
    int failure;           /* of a read; -ESTALE if the file was merged, packed or replaced */
    struct js_error error; /* of the failure */
};

/* 1 if it is open; 0 if the file is not named as a live one, or has been packed into
 * parts.packed; or -errno. With `afresh` no earlier listing is believed. Close it in any case. */
int pieces_open(struct pieces *pieces, const struct js_archive *archive, const char *path,
                bool afresh, struct bytes *buffer);
void pieces_close(struct pieces *pieces);

/* Drops the bytes before `from`, and reads more. 0 or the failure. */
int pieces_advance(struct pieces *pieces, uint64_t from);

#endif
