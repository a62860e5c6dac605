/* The files of an archive that are ours to remove, and from when each is no longer needed. */
#ifndef READER_PRUNE_FILE_SETS_H
#define READER_PRUNE_FILE_SETS_H

#include "reader/index/folders.h"

/* The live file, segments and packed file of one host and START. They stay or go together. */
struct file_set {
    const struct stored_file *files; /* by name, so the packed file is the last */
    size_t n_files;
    uint64_t size;
    int64_t last;    /* its last sample; 0 if it gave none */
    int64_t needed;  /* until the end of the last run that it has samples of; INT64_MAX for good */
    bool is_sound;   /* we could read it, and it holds samples or nothing */
    bool is_changed; /* since the index scanned it */
    const char *late_job; /* which was pruned without these samples of it; or NULL */
};

struct file_sets {
    ARRAY(struct file_set) list; /* by name */
    uint64_t n_files, size;      /* of all ours, in the list or not */
    struct listing listing;
};

/* Fills zeroed sets with those of the folders that have a file which ends before `cut`, and leaves
 * out of account the runs from then on. A run that ended before `summarized_before` and has no
 * current stored summary needs its files for good. The index must be up to date. */
void file_sets_find(struct index *index, int64_t cut, int64_t summarized_before,
                    struct file_sets *sets);
void file_sets_free(struct file_sets *sets);

#endif
