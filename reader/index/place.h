/* Where an archive's index lies. docs/finding-jobs.md gives the rules. */
#ifndef READER_INDEX_PLACE_H
#define READER_INDEX_PLACE_H

#include <limits.h>

#include "jobstats.h"

struct index_place {
    char path[PATH_MAX];
    bool asked_for; /* so it may be any file, which must not be overwritten */
    bool read_only;
};

/* Each is false if there is no such place. */
bool index_place_asked_for(const struct js_archive *archive, struct index_place *place);
bool index_place_in_archive(const struct js_archive *archive, bool create,
                            struct index_place *place);
bool index_place_in_cache(const struct js_archive *archive, struct index_place *place);

#endif
