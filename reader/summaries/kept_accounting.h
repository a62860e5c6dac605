/* What sacct said, kept in the archive so that it need not be asked again. */
#ifndef READER_SUMMARIES_KEPT_ACCOUNTING_H
#define READER_SUMMARIES_KEPT_ACCOUNTING_H

#include "reader/accounting/records.h"
#include "reader/core/period.h"
#include "reader/summaries/folder.h"

/* sacct has told of all runs that touch the period. */
struct asked_period {
    struct period period;
    bool has_unended; /* so some of what it said will change */
};

/* What need not be asked again. Records take a while to reach Slurm's database. */
static inline struct period settled_part(struct asked_period asked)
{
    return (struct period){asked.period.since,
                           asked.period.until - (asked.has_unended ? 300 * NS_PER_SECOND : 0)};
}

struct asked_periods {
    ARRAY(struct asked_period) list;
};

/* Stores the records, which need not repeat what earlier files have. */
int kept_accounting_put(const struct js_archive *archive, const struct accounting_records *records,
                        struct asked_period asked, mode_t mode, struct js_error *error);

/* As summaries_read. It uses the reader's `take`, `context` and `problems`. */
int kept_accounting_read(const struct accounting_reader *reader, const char *key,
                         struct asked_periods *asked, struct js_error *error);

/* Joins the files of each day that is over. */
int kept_accounting_gather(const struct js_archive *archive, struct js_error *error);

#endif
