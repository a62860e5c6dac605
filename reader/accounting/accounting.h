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
    ACCOUNTING_ELAPSED,    /* seconds, without suspension; of a running job, so far */
    ACCOUNTING_TIME_LIMIT, /* seconds */
    ACCOUNTING_NODES,
    ACCOUNTING_CORES,
    ACCOUNTING_GPU_COUNT,
    ACCOUNTING_MEMORY_REQUEST, /* bytes, for the whole job: as allocated, or else as requested */
    ACCOUNTING_CLUSTER,
    ACCOUNTING_CPU_SECONDS, /* this and the next only for a run that was resized */
    ACCOUNTING_GPU_SECONDS,
    ACCOUNTING_STEPS, /* as steps.h reads them */
    ACCOUNTING_OWNER, /* the user and the account again, if no job's name could have forged them */
    ACCOUNTING_OWNER_ACCOUNT,
    ACCOUNTING_N_FACTS
};

/* "user", "account", ... */
extern const char *const accounting_fact_names[ACCOUNTING_N_FACTS];

/* Steps are in their job's record. A run can give several, in one file or in many: while it runs,
 * and again when it has ended. */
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
    const char *zone;       /* of times that have none, as TZ names it; else the process's */
    const char *host_lists; /* the folder of YYYY/MM/DD/hostlist.JOBID, for records with no hosts */
};

/* 0 if a reader may have this zone; else -EINVAL, or -ENOMEM. */
int accounting_check_zone(const char *zone, struct js_error *error);

/* What earlier rows have shown, and later ones depend on. */
struct accounting_state {
    uint64_t is_pbs_log, ids_are_reformatted, n_complaints;
    uint64_t has_free_text; /* which a user could have made to look like further rows */
    uint64_t orders_seen;   /* a bit for each enum date_order that a date proves */
    uint64_t needs_order;
    char latest_job[64];
};

/* Where a reading ended. It is all zero at first, has no pointers or padding, and holds only for
 * the same columns, dates and zone. All but `appended` is private. */
struct accounting_resume {
    uint64_t appended; /* set before the first record: only the rows that are new will follow */
    uint64_t size, n_lines;
    int64_t modified;
    uint64_t layout_start, layout_size, layout_checksum, join_checksum;
    struct accounting_state state;
};

/* Reads a file or a pipe, plain or gzip. It fails only if nothing can be made of the file. With
 * `resume`, which may be NULL, it reads only the end of a plain text file that has grown. */
int accounting_read_file(const struct accounting_reader *reader, const char *path,
                         struct accounting_resume *resume, struct js_error *error);

/* The jobs that meet all of these. */
struct sacct_query {
    const char *job;      /* or NULL for all */
    const char *users;    /* with commas between them, or NULL for all */
    const char *cluster;  /* or NULL for the local one */
    int64_t since, until; /* nanoseconds; 0 for no bound */
    int timeout;          /* seconds; 0 for none */
    bool without_steps;   /* which cost Slurm's database a query for each job */
};

/* Runs sacct from $PATH, and gives records only if it succeeds. A user whom it does not know has
 * none. -ENOEXEC if it cannot be run, -EIO if it fails, -ETIMEDOUT if it had to be killed. */
int accounting_call_sacct(const struct accounting_reader *reader, const struct sacct_query *query,
                          struct js_error *error);

typedef int accounting_path_fn(void *context, const char *path, struct js_error *error);

/* Calls `take`, in the order of their names, for the accounting files in a folder that holds
 * archive/: tacc_jobs_completed, YYYY-MM-DD.txt, and the file or all in the folder `accounting`. */
int accounting_each_file(const char *folder, accounting_path_fn *take, void *context,
                         struct js_error *error);

/* The same for a URL of the archive's. */
int accounting_each_url(const struct js_archive *archive, const char *folder,
                        accounting_path_fn *take, void *context, struct js_error *error);

#endif
