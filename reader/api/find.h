/* Finding each kind of subject. subject.c chooses between them. */
#ifndef READER_API_FIND_H
#define READER_API_FIND_H

#include "reader/index/index.h"

/* Each costs more than the one before, if there is no such job. */
enum find_effort {
    FIND_IF_INDEXED, /* it reads files and asks sacct only if the index has the id, or is empty */
    FIND_ANYWHERE,
    FIND_OR_EXPLAIN /* only with this does -ENOENT always have a message */
};

/* An array by ID or ID@N. */
int find_array(struct js_archive *archive, const char *name, struct js_run **run,
               struct js_error *error);

/* A job by ID or ID@N. */
int find_job(struct js_archive *archive, const char *job, enum find_effort effort,
             struct js_run **run, struct js_error *error);

/* The NAME of host:NAME, as js_archive_find_between. */
int find_host(struct js_archive *archive, const char *name, const char *since, const char *until,
              struct js_run **run, struct js_error *error);

/* The same from an index that is in use, without its jobs, and with the period's ends for its own.
 * NULL if it has no samples there, or has a namesake. */
struct js_run *host_open_briefly(struct index *index, struct js_archive *archive, const char *name,
                                 struct period period);

/* A step of a job, by its own id: "0" or "batch". */
int find_step(struct js_run *job, const char *name, struct js_run **run, struct js_error *error);

/* As js_run_summarize, but a pruned step gets its part of its job's stored summary. */
int summarize_step(struct js_run *run, struct js_summary **summary, struct js_error *error);

#endif
