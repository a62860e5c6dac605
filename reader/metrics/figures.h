/* Boils a host down to the readings of its signals, one table at a time. */
#ifndef READER_METRICS_FIGURES_H
#define READER_METRICS_FIGURES_H

#include "reader/metrics/signals.h"

/* What the scheduler and the samples together say of a run. */
struct job_facts {
    size_t n_nodes;
    double elapsed, suspended;    /* seconds */
    double cores, memory_request; /* NaN unless the scheduler gave them */
};

struct job_facts job_facts_read(const struct js_run *run);

/* A fact that is a number, 0 or more; else NaN. */
double job_number(const struct js_run *run, const char *name);

struct host_figures {
    double cores;          /* the job's; 0 if unknown */
    double memory_request; /* for this host; NaN if unknown */
    bool has_data;
    bool partial;                    /* its samples miss much of the run */
    bool cores_shared;               /* other jobs may have had some of them */
    struct signal_reading *readings; /* one for each signal */
};

struct host_reader {
    struct js_host *host;
    const struct definitions *definitions;
    const struct job_facts *facts;
    const struct metric *only; /* whose signals are wanted; NULL for all */
    struct grid grid;
    struct host_figures figures; /* its text is borrowed from the host */
};

/* False if memory ran out. Free the reader either way. */
bool host_reader_start(struct host_reader *reader, struct js_host *host,
                       const struct job_facts *facts, struct grid grid);
bool host_reader_wants(const struct host_reader *reader, const char *type);
bool host_reader_take(struct host_reader *reader, const struct js_table *table);
void host_reader_finish(struct host_reader *reader);
void host_reader_free(struct host_reader *reader);

/* Takes all the tables that it wants, and finishes. The host keeps them unless `drop`. */
int host_reader_run(struct host_reader *reader, bool drop, struct js_error *error);

#endif
