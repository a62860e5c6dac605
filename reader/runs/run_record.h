/* All that is known of one run without reading its samples. The index stores these. */
#ifndef READER_RUNS_RUN_RECORD_H
#define READER_RUNS_RUN_RECORD_H

#include "reader/accounting/records.h"
#include "reader/runs/spans.h"

/* How late an epilog may run, and how long a running job's samples may take to arrive. */
#define GRACE (300 * NS_PER_SECOND)

enum summary_kind {
    SUMMARY_STORED,   /* in the archive */
    SUMMARY_COMPUTED, /* this and the rest are only in the index */
    SUMMARY_RUNNING,  /* as the last, but it holds only while the run goes on */
    SUMMARY_RECENT,   /* as js_run_summarize_recent gives it */
    N_SUMMARY_KINDS
};

/* A summary, encoded as in the archive. */
struct kept_summary {
    const uint8_t *frame; /* NULL if there is none */
    size_t size;
    uint64_t rules;  /* the fingerprint of those that it was made with */
    bool is_current; /* in all else */
};

struct run_record {
    struct js_run_info info;
    struct span *spans;                  /* one for each host, by name */
    struct accounting_record accounting; /* its id is NULL if there is none */
    const char *cluster;                 /* or NULL */
    int64_t running_until;               /* it counts as running before this, or 0 */
    const struct js_problem *problems;
    size_t n_problems;
    struct kept_summary summaries[N_SUMMARY_KINDS];
    bool outgrew_summary; /* it was pruned, yet has samples that are not in its summary */
    bool wants_host_list; /* of TACC Stats, which may yet come */

    /* Only while it is being matched. */
    struct period watch; /* changes to its hosts' files outside this leave it as it is */
};

struct run_records {
    ARRAY(struct run_record) list;
};

/* As js_run_fact, but for the archive's own cluster. */
const char *run_fact(const struct run_record *run, const char *name);

struct run_owner {
    const char *user, *account; /* NULL if they are not proven */
};

/* By the hooks, or by accounting that a job's name cannot forge. If those differ, it is unknown. */
struct run_owner run_owner(const struct run_record *run);

/* Where the run lies in time: its start, or for one that has none, when it was submitted. */
int64_t run_time(const struct run_record *run);

/* Works out the run's times from its spans, sorts them, and joins those of one host. This and the
 * next are false if memory ran out. */
bool run_settle(struct run_record *run, struct arena *memory);

bool run_add_problem(struct run_record *run, struct js_problem problem, struct arena *memory);

/* Adds a problem that loses no data, unless `cause` is NULL for want of memory. */
bool run_warn(struct run_record *run, const char *file, const char *cause, struct arena *memory);

/* How many of its problems lose data. */
size_t run_count_losses(const struct run_record *run);

/* The span of the host with this name or its short form, or NULL. */
const struct span *run_span(const struct span *spans, size_t n_spans, const char *host);

/* Sorts the runs by job and time, and numbers them. */
void run_records_order(struct run_records *runs);

#endif
