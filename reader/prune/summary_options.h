/* js_archive_summarize's options, understood. */
#ifndef READER_PRUNE_SUMMARY_OPTIONS_H
#define READER_PRUNE_SUMMARY_OPTIONS_H

#include <sys/types.h>

#include "reader/core/archive.h"
#include "reader/core/period.h"

struct summary_options {
    struct period period; /* it does not reach past now */
    int64_t now, ended_before;
    size_t shard, n_shards; /* from 1; 0 for all */
    bool merges, force, dry_run;
};

int summary_options_parse(const struct js_archive *archive, const char *const *options,
                          struct summary_options *chosen, struct js_error *error);

#endif
