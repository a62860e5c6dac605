/* A share is what one run held and did on one of its hosts. Each row of `runs` has its run's, so
 * that a question about nodes need open no summary. */
#ifndef READER_INDEX_SHARES_H
#define READER_INDEX_SHARES_H

#include "reader/index/query.h"

enum share_figure {
    SHARE_BUSY, /* CPUs, on average */
    SHARE_CORE_USAGE,
    SHARE_MEMORY,
    SHARE_CLOCK_RATE,
    SHARE_BUSY_CLOCK_RATE,
    SHARE_CPI,
    SHARE_FLOPS,
    SHARE_CPU_THROTTLING,
    SHARE_GPU_USAGE,
    SHARE_GPU_THROTTLING,
    SHARE_HELD, /* CPUs; this and the next are no metrics */
    SHARE_BUSY_NOW,
    N_SHARE_FIGURES
};

struct shared_run {
    const char *job;
    const char *cluster; /* or NULL */
    struct period period;
    int64_t running_until;
    double elapsed;
    uint32_t user;  /* numbered from 1; 0 if it is not known */
    uint32_t array; /* likewise, for a task on one host; tasks of unlike CPUs count apart */
    bool has_succeeded;
};

struct share {
    uint32_t run, host;
    bool is_first;                  /* of several hosts */
    float figures[N_SHARE_FIGURES]; /* NaN is unknown */
};

/* A zeroed one is empty. */
struct shares {
    ARRAY(struct shared_run) runs;
    ARRAY(struct share) list; /* by run */
    struct names hosts, users, arrays, clusters;
    struct arena memory;
};

/* Binds the column. `summary` may be NULL. */
void shares_bind(struct index *index, sqlite3_stmt *insert, int parameter,
                 const struct run_record *run, const struct js_summary *summary);

/* Gives `take` each host in a row's column `shares`, with its figures. False from it means that
 * memory ran out. */
void shares_read(struct index *index, sqlite3_stmt *row, int column,
                 bool (*take)(void *context, const char *host, const float *figures),
                 void *context);

/* Adds those of the period's runs, as far as they have been summarized. Hosts that have been
 * added to `hosts` before keep their numbers. */
void shares_find(struct index *index, const struct view *view, struct period period,
                 struct shares *shares);
void shares_free(struct shares *shares);

#endif
