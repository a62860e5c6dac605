/* js_archive_summarize's options, understood; and who may read what it writes. */
#ifndef READER_SUMMARIES_ORDER_H
#define READER_SUMMARIES_ORDER_H

#include <sys/types.h>

#include "reader/runs/inventory.h"

struct summary_order {
    struct period period; /* it does not reach past now */
    int64_t now, ended_before;
    size_t shard, n_shards; /* from 1; 0 for all */
    bool merges, force, dry_run;
};

int summary_order_parse(const struct js_archive *archive, const char *const *options,
                        struct summary_order *order, struct js_error *error);

/* A file of summaries loses the read permissions that its samples or the accounting lack. */
struct exposure {
    mode_t mode;
    gid_t group; /* that the file will have */
};

int exposure_start(struct exposure *exposure, const struct js_archive *archive,
                   struct js_error *error);
void exposure_limit(struct exposure *exposure, const struct js_archive *archive,
                    const char *const *keys);

#endif
