/* Most changes to a host's folder only add files whose names come last. Seeing that takes its
 * names and inode numbers alone, which is far cheaper than examining every file. */
#ifndef READER_INDEX_ARRIVALS_H
#define READER_INDEX_ARRIVALS_H

#include "store/folder.h"

struct folder_contents {
    const char *last; /* the last name; "" if there is none */
    uint64_t before;  /* a hash of the other files' names and inodes, in any order */
};

/* Starting from {.last = ""}. The names must come in order. */
struct folder_tally {
    struct folder_contents contents;
    uint64_t last_inode;
};

void folder_tally_add(struct folder_tally *tally, const char *name, uint64_t inode);

/* 1: the folder has only gained plain files, which are added to `arrivals`, and *contents is
 * brought up to date. 0: it has changed in some other way. Or -ENOMEM. */
int folder_find_arrivals(const char *path, bool tars_only, struct folder_contents *contents,
                         struct listing *arrivals);

#endif
