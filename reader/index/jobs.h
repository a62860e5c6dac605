/* The index's item for one job id: what files say of it, and the runs that follow from that. */
#ifndef READER_INDEX_JOBS_H
#define READER_INDEX_JOBS_H

#include "reader/index/index.h"
#include "reader/runs/run.h"

struct job_record {
    uint64_t source;
    int64_t written; /* as in an accounting_run */
    struct accounting_record record;
};

struct job_summary {
    uint64_t source;
    const uint8_t *frame;
    size_t size;
};

struct job {
    const char *id;
    ARRAY(const char *) links;           /* other ids that its runs may go by */
    ARRAY(struct job_summary) summaries; /* that are stored in the archive */
    struct run_records runs;             /* whose own id it is */
    ARRAY(struct job_part) parts;
    ARRAY(struct job_record) records;
    struct item *item;
    bool is_unmatched; /* its runs are out of date */
    bool is_matched;   /* since the last layer was written */
};

/* By which layers are passed over. */
int64_t id_number(const char *id);

/* Only its links, summaries and runs, as the layers have them. */
struct job job_fetch(struct index *index, const char *id, struct arena *memory);

/* These give NULL only after a failure. After the second, index_commit will match it anew. */
struct job *job_get(struct index *index, const char *id);
struct job *job_edit(struct index *index, const char *id);

/* These add copies. A part takes the place of what it has grown from. */
void job_add_part(struct index *index, const struct job_part *part);
void job_add_record(struct index *index, struct job *job, struct job_record record);
void job_add_summary(struct index *index, struct job *job, struct job_summary summary,
                     const char *other_id);
void job_forget_source(struct job *job, uint64_t source);

/* Drops what the source said of the newer record's run before that had ended. */
void job_forget_unended(struct job *job, uint64_t source, const struct accounting_record *newer);

/* Encodes it. With `force` its rows are written anew even if it has not changed. */
void job_store(struct index *index, struct job *job, bool force);

/* The run with this number, among all of its id, for a handle that may have a view. As run_new. */
int job_open_run(struct index *index, struct js_archive *archive, const char *id, size_t number,
                 struct js_run **run);

/* Of all that a summary in the index rests on. */
uint64_t run_fingerprint(const struct run_record *run);

/* ---- commit.c ---- */

/* Matches the jobs that changes bear on, and puts all changes in layers. */
void index_commit(struct index *index);

/* Has the jobs matched again whose lists of hosts may have come since, as TACC Stats keeps them. */
void jobs_find_host_lists(struct index *index);

/* Whether there are so many changes that it is time for that. */
bool index_is_full(const struct index *index);

/* Whether there are so many layers in memory that it is time for index_save. */
bool index_is_heavy(const struct index *index);

#endif
