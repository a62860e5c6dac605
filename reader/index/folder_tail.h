/* Most changes to a host's folder are among the names that come last: a new file, a new segment, or
 * a packed file in place of segments. That the rest is as it was can be seen from names and inode
 * numbers alone, which is far cheaper than examining every file. */
#ifndef READER_INDEX_FOLDER_TAIL_H
#define READER_INDEX_FOLDER_TAIL_H

#include "store/folder.h"

struct folder_contents {
    const char *tail; /* its first name: that of the first file in segments, else the last, or "" */
    uint64_t before;  /* a hash of the earlier files' names and inodes, in any order */
};

/* Starting from {.contents.tail = ""}. The names must come in order. */
struct folder_tally {
    struct folder_contents contents;
    uint64_t tail_inode;
};

void folder_tally_add(struct folder_tally *tally, const char *name, uint64_t inode);

/* 1: only the tail has changed. Its files are in the zeroed listing, and *contents, which borrows
 * from that, is brought up to date. 0: something else has. Or -ENOMEM. */
int folder_list_tail(const char *path, bool tars_only, struct folder_contents *contents,
                     struct listing *tail);

#endif
