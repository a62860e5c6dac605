/* A filter as SQL, which is put to each layer that may have runs that pass. */
#ifndef READER_INDEX_QUERY_H
#define READER_INDEX_QUERY_H

#include "reader/index/filter.h"
#include "reader/index/index.h"

struct query {
    struct index *index;
    const struct filter *filter;
    const struct view *view;
    sqlite3_str *sql;      /* as it is being written */
    ARRAY(double) numbers; /* in it, which are bound so that they stay exact */
    const struct layer *layer;
};

/* Whether a row's run has yet to be summarized. */
#define LACKS_FIGURES "(NOT " HAS_FIGURES ")"

/* The epoch seconds between which a run held what it was charged for. The first is 0 if unknown. */
#define CHARGED_FROM "ifnull(began, time / 1e9)"
#define CHARGED_UNTIL "ifnull(ended, (time + length) / 1e9)"

/* A condition for picks_find_sampled, which passes over layers of pruned runs. */
#define HAS_FILES "has_files"

/* False if none of the layer's runs can pass. Else it starts the statement: SELECT. */
bool query_start(struct query *query, const struct layer *layer);
void query_add(struct query *query, const char *sql);
void query_add_field(struct query *query, int field);
void query_add_where(struct query *query); /* the filter's `where`, which may be NULL */

/* FROM runs WHERE, and all of the filter but `where`. */
void query_add_from(struct query *query);

/* NULL after a failure. Finalize it before the next query_start. */
sqlite3_stmt *query_prepare(struct query *query, struct layer *layer);

/* The days up to a time. They are halved, though not below 2, while they may hold more than so
 * many runs. That bounds the cost of a question on a busy site. */
struct period query_recent_period(const struct index *index, int64_t until, int64_t days,
                                  size_t most_runs);

/* ---- picks.c ---- */

/* A run that has been chosen. */
struct pick {
    const char *job;
    size_t number; /* among all of the id */
    int64_t time;
    int64_t end_day; /* this and the next only if it lacks figures */
    const char *host;
    bool is_running, is_pruned, passes, lacks_figures;
    const struct sort_value *keys;
    struct js_run *array; /* that stands for it, after picks_join_arrays; or NULL */
};

/* A zeroed one is empty. */
struct picks {
    ARRAY(struct pick) list;
    struct arena memory;
};

void picks_free(struct picks *picks);

/* The runs that pass, in order. It first works out the summaries that are needed to tell, or are
 * asked for; `problems` gets those that fail. */
void picks_choose(struct index *index, const struct filter *filter, const struct view *view,
                  struct picks *picks, struct problems *problems);

/* Only the second step, for all runs that may pass. */
void picks_summarize_all(struct index *index, const struct filter *filter, const struct view *view,
                         struct problems *problems);

/* The period's runs that meet an SQL condition, in no order; for NULL, those that are being
 * sampled. */
void picks_find_sampled(struct index *index, struct period period, const char *condition,
                        struct picks *picks);

/* Orders runs by the day of their end and then by host, so that a host is read once. */
void picks_sort_for_reading(struct picks *picks);

/* In that order, where the next batch that is summarized together ends. */
size_t picks_batch_end(const struct picks *picks, size_t first);

#endif
