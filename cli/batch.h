/* `jobstats summarize` in shards, as Slurm jobs. Functions that fail give a message and an exit
 * status. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include <time.h>

#include "cli/cli.h"

int batch_check_options(const struct invocation *invocation);

/* Submits info->n_shards as a job array, and the merge after them. */
int batch_submit_shards(const struct invocation *invocation, const struct js_summarizing_info *info,
                        time_t started);

/* Warns of each shard that left runs without a summary, and says how to run it again. */
void batch_report_missing(const struct invocation *invocation, const struct js_summarizing *done);

#endif
