/* Records of accounting in memory, and the times that they give. */
#ifndef READER_ACCOUNTING_RECORDS_H
#define READER_ACCOUNTING_RECORDS_H

#include "reader/accounting/accounting.h"

#define LONGEST_JOB (60 * 86400 * NS_PER_SECOND) /* where there is no limit to go by */

/* A zeroed one is empty. */
struct accounting_records {
    ARRAY(struct accounting_record) list;
    struct problems problems;
    struct arena memory;
};

/* Adds a copy to the struct accounting_records. */
accounting_record_fn accounting_records_add;
void accounting_records_free(struct accounting_records *records);

/* Replaces its text with copies. False if memory ran out. */
bool record_copy_text(struct accounting_record *record, struct arena *memory);

/* But for the cluster, which older summaries lack, and the steps, which are joined on reading. */
bool record_equal(const struct accounting_record *a, const struct accounting_record *b);

bool record_is_same(const struct accounting_record *a,
                    const struct accounting_record *b); /* in all */

/* The times between which a record says that its job ran; 0 if it does not say. */
int64_t record_start(const struct accounting_record *record);
int64_t record_end(const struct accounting_record *record);

/* For a job that had not ended, the time by which it must have. */
int64_t record_latest_end(const struct accounting_record *record);

/* A fact in seconds, as nanoseconds; 0 if it is unknown. */
int64_t record_time(const struct accounting_record *record, enum accounting_fact fact);

/* Whether its state is one of these, which spaces separate. */
bool record_is_in(const struct accounting_record *record, const char *states);

#endif
