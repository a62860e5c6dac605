/* One use of the index: it is brought up to date, and then asked. What changed is read into the
 * inventory, and answers come from there, so they are right even if nothing can be stored. */
#ifndef READER_INDEX_VISIT_H
#define READER_INDEX_VISIT_H

#include "reader/index/store.h"
#include "reader/runs/outline.h"

struct visited_accounting {
    const struct ledger_file *file;
    bool in_index; /* some or all of its records are to be taken from there */
    int64_t id, stamp, resume, checksum;
};

struct visit {
    struct database *database;
    struct inventory *inventory;
    bool only_storing; /* there is no question */
    bool lists_all;    /* every file is examined, and not only those likely to have changed */

    struct ledger_files files;
    struct names accounting_keys;
    ARRAY(struct visited_accounting) accounting; /* one for each key */
    struct names superseded;                     /* keys of samples not to take from the index */

    struct js_indexing_info counts;
    struct problems problems; /* of what was read, if only_storing */
    struct js_error failure;  /* of a server, during visit_select */
};

/* These fail for what would fail with no index too. The index's own failures stay in it. */
int visit_refresh_accounting(struct visit *visit, struct js_error *error);
int visit_refresh_samples(struct visit *visit, struct js_error *error);

/* Within a transaction: fills in what the index says of the accounting files. */
void visit_look_up_accounting(struct visit *visit);

/* Adds to the inventory's jobs the other ids that they go by. 0 or -ENOMEM. */
int visit_add_other_ids(struct visit *visit);

enum {
    VISIT_DOUBTFUL = 1
};

/* Completes the inventory, and fills the zeroed outlines. 0, -ENOMEM, or VISIT_DOUBTFUL if the
 * answer should be sought again with lists_all. */
int visit_select(struct visit *visit, const struct selection *selection, struct outlines *outlines);

/* A file's key is its path from the archive's, which may be spelt in many ways. */
const char *visit_key(const struct js_archive *archive, const char *path);
const char *visit_path(const struct js_archive *archive, const char *key, struct arena *memory);

void visit_free(struct visit *visit);

#endif
