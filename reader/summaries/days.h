/* The files of _summaries/. A day's file is never changed: a new one takes in what the old ones
 * held, and only then are they removed. So writers need no lock, which object stores lack. */
#ifndef READER_SUMMARIES_DAYS_H
#define READER_SUMMARIES_DAYS_H

#include "reader/summaries/heads.h"
#include "store/store.h"

#define SUMMARIES_SUFFIX ".jss"
#define SUMMARIES_CATALOG "catalog" SUMMARIES_SUFFIX

struct day_file {
    struct stored_file stored;
    const char *name;    /* within the folder */
    struct extent whole; /* zeroed until the catalog or its head has told */
    struct extents blocks;
    uint64_t head_size;
    bool *loaded;  /* for each block; NULL until its head has been read */
    bool troubled; /* not all of it can be read, so it must not be removed */
};

struct days {
    const struct js_archive *archive;
    struct store *store; /* NULL if the archive is not of a kind that can hold summaries */
    const char *folder;  /* with its slash */
    struct listing listing;
    ARRAY(struct day_file) files; /* by name */
    struct summary_catalog catalog;
    struct problems problems;
    struct arena memory;
};

struct entries {
    ARRAY(const struct summary_entry *) list;
};

/* The blocks that touch the period, or may hold one of the ids. */
struct wanted_blocks {
    struct period period;
    const char *const *ids; /* by strverscmp */
    size_t n_ids;
    const char *day; /* if set, only from the files of that day */
};

/* Lists the files. Close the zeroed `days` even after a failure. */
int days_open(const struct js_archive *archive, struct days *days, struct js_error *error);
void days_close(struct days *days);

/* Adds the entries of the wanted blocks that have not been loaded yet. They lie in `memory`.
 * Damage goes to days->problems. -ESTALE: a writer has replaced a file, so open them anew. */
int days_load(struct days *days, const struct wanted_blocks *wanted, struct arena *memory,
              struct entries *entries, struct js_error *error);

enum {
    DAYS_MOST_ATTEMPTS = 8 /* after -ESTALE */
};

/* Where there are several of one run, keeps the fullest, and of those the latest. */
int entries_drop_superseded(struct entries *entries);

/* ---- keep.c ---- */

/* Adds a file to the day. If `gathers`, it also takes the place of the day's other files. */
int day_keep(const struct js_archive *archive, const char *day, struct entries *entries,
             mode_t mode, bool gathers, struct js_error *error);

/* Gathers every day that has several files, and writes the catalog. `completion` may be NULL. */
int days_tidy(const struct js_archive *archive, const struct completion *completion,
              struct js_error *error);

#endif
