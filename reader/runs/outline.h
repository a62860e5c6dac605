/* Groups the spans of a job into runs, and adds what accounting says of them. */
#ifndef READER_RUNS_OUTLINE_H
#define READER_RUNS_OUTLINE_H

#include "reader/runs/bookings.h"
#include "reader/runs/spans.h"

/* How late an epilog may run, and how long a running job's samples may take to arrive. */
#define GRACE (300 * NS_PER_SECOND)

struct outline {
    struct js_run_info info;
    struct span *spans;                      /* one for each host, by name */
    const struct accounting_record *booking; /* or NULL */
    int64_t shift;       /* of accounting's times from the samples', if it looks like a time zone */
    size_t n_unlabelled; /* hosts whose samples carry no job id, and are the run's by accounting */
    struct period searched;             /* for such samples */
    const struct summary_entry *stored; /* its summary in the archive, current or not; or NULL */
    bool outgrew_summary;               /* it was pruned, yet has samples that are not in that */
};

/* The runs of the inventory's jobs. Those of one job lie together, in order. */
struct outlines {
    ARRAY(struct outline) list;
    struct spans spans;
    struct bookings bookings;
    struct arena memory;
};

/* Takes an inventory, through the index if there is one, and finds its runs. The zeroed outlines
 * must be freed even after a failure. */
int outlines_select(const struct js_archive *archive, const struct selection *selection,
                    struct inventory **inventory, struct outlines *outlines,
                    struct js_error *error);

/* Fills zeroed outlines, which borrow from the inventory. 0, -ENOMEM, or -EREMOTEIO with
 * `error` set. */
int outlines_find(struct inventory *inventory, struct outlines *outlines, struct js_error *error);
void outlines_free(struct outlines *outlines);

/* Sorts the runs by job and time, and numbers them. */
void outlines_order(struct outlines *outlines);

/* As js_run_fact. */
const char *outline_fact(const struct outline *outline, const char *name);

/* Where the run lies in time: its start, or for one that has none, when it was submitted. */
int64_t outline_time(const struct outline *outline);

/* Works out the run's times from its spans, sorts them, and joins those of one host. */
void outline_settle(struct outline *outline);

/* Matches the bookings to the runs, which must be sorted by job, and adds runs for the rest.
 * 0 or -ENOMEM. */
int outlines_join_bookings(struct inventory *inventory, struct outlines *outlines);

/* Adds those of the booking's hosts whose samples carry no job id. 0 or -ENOMEM. */
int outline_add_unlabelled_hosts(struct inventory *inventory, struct outline *outline,
                                 struct arena *memory);

#endif
