/* Accounting says the same of one run many times over. These are all that it says of each, once. */
#ifndef READER_RUNS_ACCOUNTING_RUNS_H
#define READER_RUNS_ACCOUNTING_RUNS_H

#include "reader/accounting/records.h"

struct accounting_run {
    struct accounting_record record;
    int64_t written; /* when sacct told it; 0 if unknown */
    uint64_t rank;   /* of two records of one run, the higher is believed */
};

struct accounting_runs {
    ARRAY(struct accounting_run) list;
};

/* Turns records into runs, by id and then time. False if memory ran out. */
bool accounting_runs_merge(struct accounting_runs *runs, struct arena *memory);

/* Whether both name a cluster, and another. */
bool clusters_differ(const char *a, const char *b);

/* 1 if the list names the host, with or without a domain; 0 if not; -1 if there is no list. */
int host_is_listed(const char *list, const char *host);

#endif
