/* Where the index's records and stored summaries come from. */
#ifndef READER_INDEX_SOURCES_H
#define READER_INDEX_SOURCES_H

#include "reader/accounting/files.h"
#include "reader/index/jobs.h"
#include "reader/summaries/kept_accounting.h"

/* In the order in which they are believed, least first. */
enum source_kind {
    FROM_FILE,
    FROM_SUMMARIES,
    FROM_KEPT_ACCOUNTING,
    FROM_SACCT, /* as this index asked it */
    FROM_PIPE
};

/* A period that sacct has told of, for some users and cluster. "" is all users of the local one. */
struct sacct_answer {
    const char *about;
    struct asked_period asked;
};

struct source_file {
    enum source_kind kind;
    const char *key;
    uint64_t number, stamp, inode;
    uint64_t first_chunk, end_chunk; /* of the items that list its job ids */
    struct accounting_resume resume;
    const struct js_problem *problems;
    size_t n_problems;
    ARRAY(struct sacct_answer) answers;

    struct accounting_file found; /* its path is NULL unless it has just been listed */
    bool is_gone;
};

struct source_files {
    ARRAY(struct source_file *) list; /* a later one is believed over an earlier */
    uint64_t options;                 /* a hash of those with which files are read */
    uint64_t summaries_stamp;         /* of their folder */
    struct source_rank *ranks;        /* by number; NULL until they are needed */
    struct js_error sacct_failure;    /* during this question */
};

enum {
    RANK_KIND_SHIFT = 28 /* a source's rank starts with its kind */
};

/* NULL only after a failure. */
struct source_files *sources_get(struct index *index);
uint64_t sources_rank(struct index *index, uint64_t number);
void sources_store(struct index *index);
void sources_add_problems(struct index *index, struct problems *problems); /* with the next */
void sources_add_sacct_failure(struct index *index, struct problems *problems);

/* ---- source_reading.c ---- */

/* NULL only after a failure. */
struct source_file *sources_new(struct index *index, enum source_kind kind, const char *key);

/* Its jobs forget what it said, unless it has only grown. */
void sources_read(struct index *index, struct source_file *source);

/* Adds records to the source of this kind, of which there is one. `answer` may be NULL. */
void sources_add_records(struct index *index, enum source_kind kind,
                         const struct accounting_records *records,
                         const struct sacct_answer *answer);

/* Adds what was piped in, after which the index cannot be saved. */
void sources_add_piped(struct index *index);

/* ---- source_changes.c ---- */

/* Reads what has changed in accounting's files and the archive's summaries. */
void sources_refresh(struct index *index, bool thorough);

/* Whether they all lie in the archive, and were read as this handle would read them. */
bool sources_are_the_archives(struct index *index);

/* ---- sacct.c. These do nothing unless the archive was opened with sacct. ---- */

void sacct_ask_job(struct index *index, const char *job, const char *cluster);
void sacct_ask_array(struct index *index, const char *array, const char *cluster);

/* Asks for what it has not told of the period. `users` and `cluster` may be NULL. */
void sacct_ask_period(struct index *index, struct period period, const char *users,
                      const char *cluster);

/* The same for all users, but it keeps the answers in the archive if it may. */
void sacct_keep_period(struct index *index, struct period period);

#endif
