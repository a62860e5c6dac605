/* js_archive_list's names and values, understood. */
#ifndef READER_INDEX_FILTER_H
#define READER_INDEX_FILTER_H

#include "base/names.h"
#include "reader/core/period.h"
#include "reader/index/condition.h"

/* In the order of their fields. */
enum filter_set {
    FILTER_USER,
    FILTER_ACCOUNT,
    FILTER_PARTITION,
    FILTER_STATE,
    FILTER_CLUSTER,
    FILTER_HOST,
    FILTER_N_SETS
};

struct sort_key {
    int field;
    bool descending;
};

struct filter {
    int64_t now;
    struct period period;
    struct names sets[FILTER_N_SETS]; /* an empty one lets all pass */
    int64_t array;                    /* whose tasks alone pass; or 0 */
    bool joins_arrays;                /* an array stands for its tasks */
    ARRAY(struct name_pattern) patterns;
    struct formula *where; /* or NULL */
    bool where_needs_summary, sort_needs_summary;
    bool wants_summaries, wants_recent; /* of all that pass */
    bool hides_running, hides_ended;
    bool is_clipped; /* the period goes by when runs were charged, and not by their samples */
    ARRAY(struct sort_key) sort;
    size_t limit;
    struct arena memory;
};

/* Fills a zeroed filter, which must be freed even after a failure. */
int filter_parse(const struct js_archive *archive, const char *const *pairs, struct filter *filter,
                 struct js_error *error);
void filter_free(struct filter *filter);

/* 1 if the job's name matches a pattern, 0 if not, or -errno. */
int filter_matches_name(const struct filter *filter, const char *name, const char *job,
                        struct js_error *error);

#endif
