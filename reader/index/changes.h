/* Which files of samples have come, gone or changed since the index saw them. */
#ifndef READER_INDEX_CHANGES_H
#define READER_INDEX_CHANGES_H

#include "reader/index/visit.h"

struct known_file {
    const char *key, *folder; /* for a folder, that and the checksum are its folder_contents */
    uint64_t stamp, checksum;
};

struct known_files {
    ARRAY(struct known_file) list;
};

struct changes {
    ARRAY(struct stored_file) to_read;
    ARRAY(const char *) gone;
    struct known_files grown; /* folders whose tails alone have changed, as they are now */
    struct listing tails;     /* those folders, and the files of their tails */
    struct names old_tails;   /* the files that the index has in them */
    struct listing listing;
    size_t n_known;
    bool only_files; /* the folders and their newest files are as the index has them */
    struct arena memory;
};

/* Free them even after a failure. */
int changes_find(struct visit *visit, struct changes *changes, struct js_error *error);
void changes_free(struct changes *changes);

/* How many the archive now has, if only tails were listed. */
size_t changes_count_files(const struct changes *changes);

#endif
