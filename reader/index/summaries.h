/* Summaries that are worked out for the index. */
#ifndef READER_INDEX_SUMMARIES_H
#define READER_INDEX_SUMMARIES_H

#include "reader/index/jobs.h"
#include "reader/index/query.h"
#include "reader/metrics/running.h"
#include "reader/summaries/maps.h"

struct made_summary {
    struct map_writer frame; /* empty after a failure */
    char *failure;           /* or NULL */
    int code;                /* of that */
    char *unreadable;        /* what could not be read for it, which may change; or NULL */
};

void made_summary_free(struct made_summary *made);

/* Runs, and what has become of them. A zeroed one is empty. */
struct summary_batch {
    ARRAY(struct js_run *) runs;
    struct made_summary *made;
};

/* With `store`, as summarize_running does. */
int summary_batch_make(struct summary_batch *batch, const struct state_store *store,
                       struct js_error *error);
void summary_batch_free(struct summary_batch *batch); /* the runs too */

/* The `put` of a state_store that keeps nothing. */
int put_no_state(void *context, const char *host, const void *state, size_t size);

/* Gives these runs figures. It reorders them. `problems` gets those that fail. */
void index_summarize(struct index *index, struct picks *picks, bool recent,
                     struct problems *problems);

/* Brings up to date what the running jobs have added up to. */
void index_summarize_running(struct index *index, struct problems *problems);

/* Says so, if so many of an answer's runs have only their summaries left. */
void problems_tell_of_pruned(struct problems *problems, size_t count);

/* ---- Summaries of single runs wait on the handle, and are stored together. ---- */

struct summary_queue *summary_queue_new(void);
void summary_queue_add(const struct js_run *run, const struct bytes *frame);
void summary_queue_flush(struct js_archive *archive);
void summary_queue_free(struct summary_queue *queue);

#endif
