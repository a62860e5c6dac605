/* The files of an archive that are ours to remove, and from when each is no longer needed. */
#ifndef READER_PRUNE_HOLDINGS_H
#define READER_PRUNE_HOLDINGS_H

#include "reader/core/archive.h"
#include "store/store.h"

/* The live file, segments and packed file of one host and START. They stay or go together. */
struct holding {
    const struct stored_file *files; /* by name, so the packed file is the last */
    size_t n_files;
    uint64_t size;
    int64_t last;   /* its last sample; 0 if it gave none */
    int64_t needed; /* until the end of the last run that it has samples of; INT64_MAX for good */
    bool is_sound;  /* we could read it, and it holds samples or nothing */
};

struct holdings {
    ARRAY(struct holding) list; /* by name */
    struct listing listing;
};

/* Fills zeroed holdings, which must be freed even after a failure. A run that ended before
 * `summarized_before` and has no current stored summary needs its files for good. */
int holdings_find(struct js_archive *archive, int64_t now, int64_t summarized_before,
                  struct holdings *holdings, struct js_error *error);
void holdings_free(struct holdings *holdings);

#endif
