/* The accounting that an archive was given, and the records that it holds. */
#ifndef READER_RUNS_LEDGER_H
#define READER_RUNS_LEDGER_H

#include "base/names.h"
#include "reader/accounting/accounting.h"
#include "store/folder.h"

struct ledger_entry {
    struct accounting_record record;
    size_t file; /* of two entries for one run, that of the later file or row is believed */
    size_t row;
};

/* A zeroed one is empty. */
struct ledger {
    ARRAY(struct ledger_entry) entries;
    struct problems problems;
    struct arena memory;
};

struct ledger_file {
    struct stored_file stored;
    bool asked_for; /* if so, failing to read it is an error and not a problem */
};

struct ledger_files {
    const struct js_archive *archive;
    ARRAY(struct ledger_file) list;
    struct arena memory;
};

/* Fills a zeroed list, which must be freed even after a failure. */
int ledger_list_files(const struct js_archive *archive, struct ledger_files *files,
                      struct js_error *error);
void ledger_files_free(struct ledger_files *files);

/* Adds a copy. False if memory ran out. */
bool ledger_add(struct ledger *ledger, const struct accounting_record *record, size_t file,
                size_t row);

/* Adds the records of the file with this number. `resume` is as for accounting_read_file.
 * 1: it was read. 0: it could not be, and that is among the problems. */
int ledger_read_file(const struct js_archive *archive, const struct ledger_file *file,
                     size_t number, uint64_t *resume, struct ledger *ledger,
                     struct js_error *error);

/* Adds what comes from pipes and from sacct, for which the arguments are accounting_call_sacct's.
 */
int ledger_read_streams(const struct js_archive *archive, const char *job, int64_t since,
                        int64_t until, struct ledger *ledger, struct js_error *error);

/* Adds to `jobs` every other id that one of them goes by. False if memory ran out. */
bool ledger_add_other_ids(const struct ledger *ledger, struct names *jobs);

/* The times between which a record says that its job ran; 0 if it does not say. */
int64_t record_start(const struct accounting_record *record);
int64_t record_end(const struct accounting_record *record);

/* For a job that had not ended, the time by which it must have. */
int64_t record_latest_end(const struct accounting_record *record);

#define LONGEST_JOB (60 * 86400 * NS_PER_SECOND) /* where there is no limit to go by */

/* A fact in seconds, as nanoseconds; 0 if it is unknown. */
int64_t record_time(const struct accounting_record *record, enum accounting_fact fact);

void ledger_free(struct ledger *ledger);

#endif
