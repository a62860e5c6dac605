/* Storing summaries in the archive, which pruning does first too. */
#ifndef READER_PRUNE_SUMMARIZE_H
#define READER_PRUNE_SUMMARIZE_H

#include "reader/index/jobs.h"
#include "reader/prune/summary_options.h"
#include "reader/summaries/entry.h"

struct js_summarizing {
    struct js_summarizing_info info;
    size_t *missing; /* for each shard, if merging */
    struct problems problems;
};

/* For the runs in the handle's view that meet an SQL condition. The index must be up to date. */
void summaries_store(struct index *index, const struct js_archive *viewed,
                     const struct summary_options *options, const char *condition,
                     struct js_summarizing *outcome);

/* False if the run has no stored summary. */
bool run_stored_entry(struct index *index, const struct run_record *run, struct arena *memory,
                      struct summary_entry *entry);

/* Whoever changes the archive keeps its shared index up to date, if it has one or is on a server.
 */
void index_follow_shared(struct index *index);

#endif
