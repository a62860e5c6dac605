/* Bringing the index up to date with the files of samples. */
#ifndef READER_INDEX_REFRESH_H
#define READER_INDEX_REFRESH_H

#include "reader/index/filter.h"
#include "reader/index/folders.h"

/* What a question needs. A zeroed one is everything. */
struct refresh_scope {
    const struct names *own;  /* if it is about one run, the keys of the folders of its files */
    const struct names *jobs; /* and its ids, whose samples will be read next */
    struct period period;     /* in which more of it could turn up */
    int64_t shipped_past;     /* a file that reached this time had shown whether it has the run */
    bool only_own;            /* nothing is missing from it, so no other folder matters */
    bool reads_later;         /* new files from after the period, where it may have run again */
    size_t thorough_below;    /* in an archive of fewer files, even the old ones are examined */
};

/* It leaves index_commit to the caller. */
void samples_refresh(struct index *index, const struct refresh_scope *scope);

/* ---- changes.c ---- */

struct changed_file {
    struct known_folder *folder;
    struct known_file *known;
    struct stored_file found;
};

struct changed_files {
    ARRAY(struct changed_file) list;
};

/* Marks the files that are gone, and adds those that the scope needs scanned. */
void changes_find(struct index *index, struct known_folders *all, const struct refresh_scope *scope,
                  struct changed_files *changed);

/* ---- refresh.c ---- */

/* Brings all up to date that a question with this filter needs. Unless there is a viewer,
 * `problems` gets those of the files that could bear on its answer. */
void index_refresh_for(struct index *index, const struct filter *filter, const struct view *view,
                       struct problems *problems);

/* The same for the archive's writers, who keep what sacct says, from the first sample on. They
 * settle it themselves. */
void index_refresh_to_write(struct index *index, struct period period, size_t thorough_below);

/* Commits, saves if that spares the next question any work, and adds what was piped in. */
void index_settle(struct index *index);

/* Whether a writer has published it within the last few rounds of shipping. */
bool index_is_fresh(const struct index *index);

/* Those of the files within a day of the period. */
void index_add_file_problems(struct index *index, struct period period, struct problems *problems);

#endif
