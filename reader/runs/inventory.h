/* What is known of an archive's files and accounting: all of it, or enough for some jobs. */
#ifndef READER_RUNS_INVENTORY_H
#define READER_RUNS_INVENTORY_H

#include "reader/core/period.h"
#include "reader/runs/bookings.h"
#include "reader/runs/scan.h"

struct sources {
    ARRAY(struct source *) list;
};

struct inventory {
    atomic_size_t references;
    const struct js_archive *archive;
    struct sources sources;                /* by path */
    ARRAY(struct file_section *) sections; /* by host, then time */
    ARRAY(const struct source *) troubled; /* the sources that have problems */
    struct ledger ledger;
    bool has_all_jobs;
    struct names jobs; /* else those of which it has all */
    bool has_jobless_samples;
    bool lacks_summaries; /* some that are stored could not be read */
    struct arena memory;
};

/* The jobs that are wanted. An inventory may have more. */
struct selection {
    const char *job;      /* else those that pass the rest */
    struct period period; /* some run of theirs touches it */
};

static inline bool selection_is_all(const struct selection *selection)
{
    return !selection->job && !selection->period.since && selection->period.until == INT64_MAX;
}

/* Reads all files, and not the index. */
int inventory_select(const struct js_archive *archive, const struct selection *selection,
                     struct inventory **inventory, struct js_error *error);

/* Reads every value of every file of samples. */
int inventory_check(const struct js_archive *archive, struct inventory **inventory,
                    struct js_error *error);

struct inventory *inventory_ref(struct inventory *inventory);
void inventory_unref(struct inventory *inventory);

struct section_range {
    struct file_section *const *items;
    size_t count;
};

struct section_range inventory_host(const struct inventory *inventory, const char *host);

/* Fills in the hosts of bookings that name none, from TACC Stats' lists. */
int inventory_find_host_lists(struct inventory *inventory, struct bookings *bookings,
                              struct js_error *error);

/* The length of the part of a host's name before its domain. */
size_t short_name_length(const char *name);

/* ---- For those who make inventories ---- */

struct inventory *inventory_new(const struct js_archive *archive); /* NULL without memory */

/* Adds accounting that is in no file, and the wanted job with the other ids known so far. */
int inventory_read_streams(struct inventory *inventory, const struct selection *selection,
                           struct js_error *error);

/* The same, with all files of accounting too. */
int inventory_read_accounting(struct inventory *inventory, const struct selection *selection,
                              struct js_error *error);

/* Brings the sections up to date with the sources. 0 or -ENOMEM. */
int inventory_arrange(struct inventory *inventory);

#endif
