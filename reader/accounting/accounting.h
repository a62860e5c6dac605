/* Schedulers' accounting, in any form of docs/accounting.md, as one record for each run of a job.
 * base/hostlist.h expands a record's hosts, and base/calendar.h reads dates and durations. */
#ifndef READER_ACCOUNTING_ACCOUNTING_H
#define READER_ACCOUNTING_ACCOUNTING_H

#include "reader/core/problems.h"

enum accounting_fact {
    ACCOUNTING_USER,
    ACCOUNTING_ACCOUNT,
    ACCOUNTING_NAME,
    ACCOUNTING_STATE, /* one word, in upper case */
    ACCOUNTING_PARTITION,
    ACCOUNTING_EXIT_CODE,  /* STATUS:SIGNAL */
    ACCOUNTING_SUBMIT,     /* epoch seconds */
    ACCOUNTING_ELAPSED,    /* seconds, without suspension */
    ACCOUNTING_TIME_LIMIT, /* seconds */
    ACCOUNTING_NODES,
    ACCOUNTING_CORES,
    ACCOUNTING_GPU_COUNT,
    ACCOUNTING_MEMORY_REQUEST, /* bytes, for the whole job */
    ACCOUNTING_CLUSTER,
    ACCOUNTING_CPU_SECONDS, /* this and the next only for a run that was resized */
    ACCOUNTING_GPU_SECONDS,
    ACCOUNTING_N_FACTS
};

/* "user", "account", ... */
extern const char *const accounting_fact_names[ACCOUNTING_N_FACTS];

/* Steps give no record. A run can give several, in one file or in many: while it runs, and again
 * when it has ended. */
struct accounting_record {
    const char *id;     /* as users know it: 123, 4_1, 123+0, 30_[2-9%1], 6.server.example.edu */
    const char *raw_id; /* its other id (5 for task 4_1, 6 for 6.server), or NULL */
    int64_t start, end; /* nanoseconds; 0 if it has not happened, or the file has no such column */
    bool never_started; /* the file says so: it is pending, or was cancelled while it was */
    const char *hosts;  /* a valid list for hostlist_expand, such as n[01-02],m7; or NULL */
    const char *facts[ACCOUNTING_N_FACTS]; /* NULL if unknown or unlimited */
};

/* The record lasts until the call returns. 0 to go on, or -errno to stop. */
typedef int accounting_record_fn(void *context, const struct accounting_record *record,
                                 struct js_error *error);

struct accounting_reader {
    accounting_record_fn *take;
    void *context;
    struct problems *problems; /* bad rows, by line; or NULL */

    /* The rest may be NULL. */
    const struct js_archive *archive; /* through which URLs are read */
    const char *columns;    /* of sacct output that has no header: "JobID,User,Start,..." */
    const char *dates;      /* "dmy" or "mdy", where a file leaves 01/02/2024 ambiguous */
    const char *host_lists; /* the folder of YYYY/MM/DD/hostlist.JOBID, for records with no hosts */
};

/*
 * Reads a file or a pipe, plain or gzip. It fails only if nothing can be made of the file.
 * `resume` may be NULL. Otherwise rows before the offset *resume are passed over, and it is set to
 * the offset from which to go on once the file has grown.
 */
int accounting_read_file(const struct accounting_reader *reader, const char *path, uint64_t *resume,
                         struct js_error *error);

/* Runs sacct, from $PATH and with no shell: for one job, or if `job` is NULL for all users' jobs
 * between two times. Either time may be 0, for no bound. */
int accounting_call_sacct(const struct accounting_reader *reader, const char *job, int64_t since,
                          int64_t until, struct js_error *error);

typedef int accounting_path_fn(void *context, const char *path, struct js_error *error);

/* Calls `take`, in the order of their names, for the accounting files in a folder that holds
 * archive/: tacc_jobs_completed, YYYY-MM-DD.txt, and the file or all in the folder `accounting`. */
int accounting_each_file(const char *folder, accounting_path_fn *take, void *context,
                         struct js_error *error);

/* The same for a URL of the archive's. */
int accounting_each_url(const struct js_archive *archive, const char *folder,
                        accounting_path_fn *take, void *context, struct js_error *error);

#endif
