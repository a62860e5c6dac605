/* What a host's tables add up to, window after window. It is all that is kept of them. */
#ifndef READER_METRICS_TOTALS_H
#define READER_METRICS_TOTALS_H

#include "reader/input/topology.h"
#include "reader/metrics/definitions.h"
#include "reader/metrics/memory.h"
#include "reader/series/carry.h"

/* What is to be worked out. */
struct summary_plan {
    const struct definitions *definitions;
    const bool *signals;           /* NULL for all, here and in the next two */
    const bool *signals_over_time; /* whose values are kept for each interval of the grid */
    const bool *metrics_over_time;
    bool assesses;   /* the quality of each type; otherwise only what signals use is read */
    bool is_running; /* more samples will follow */
    size_t most_intervals;
    const char *only_step; /* whose findings are wanted; NULL for the whole job's */
};

struct grid {
    const int64_t *times;
    size_t n_intervals;
};

/* A signal over some length of time. */
struct signal_part {
    double total, seconds; /* the second is the time that the first is known for */
    double peak;           /* the highest level, or rate between two samples */
    double device_spread;  /* standard deviation over mean */
};

struct series_total {
    uint64_t total;
    double seconds;
    struct timing timing;
    uint32_t corrections;
    uint8_t bound;
    bool has_values, ends_present;
};

struct key_total {
    uint64_t identity; /* a hash of its name, kind and scale */
    bool is_gauge;
};

struct recipe_device {
    bool is_taken;
    bool is_sibling; /* its work is counted with the first thread of its core */
    double total;    /* of a gauge, or of a core */
};

/* One recipe on one type. Which recipe gives a signal is only decided at the end. */
struct recipe_totals {
    size_t signal, rank;
    const struct recipe *recipe;
    int *keys; /* for each term, one of the type's; or -1 while none has had values */
    ARRAY(struct recipe_device) devices;
    size_t n_devices, n_levels; /* that have had values; the second counts their gauges */

    /* Of the sum over the devices, in the intervals where it is known. */
    double seconds, total, squares, peak;
    double still_seconds, still_total; /* of those in which the job used no CPU time */
    size_t n_intervals;
    bool starts_known, ends_known, is_ever_positive;
    bool lacks_rates; /* in earlier windows, of a counter that was carried through them */
    struct signal_part recent, latest;   /* the first grows into the second, a whole interval */
    ARRAY(struct signal_part) intervals; /* of the grid */
};

struct type_totals {
    const char *name;
    bool has_table, per_cpu, shared, includes_others;
    int64_t until; /* the end of the last window that had it */
    uint64_t corrections[JS_MAX_CORRECTIONS];
    ARRAY(const char *) devices; /* none if it has only gauges that no recipe uses */
    ARRAY(struct key_total) keys;
    struct series_total *series; /* [device][key] */
    ARRAY(struct recipe_totals) recipes;
    struct carry carry;
};

/* Set the first two members, and zero the rest. */
struct host_totals {
    const struct summary_plan *plan;
    int64_t interval;                         /* the sampler's */
    int64_t first, second, before_last, last; /* of the times so far */
    ARRAY(struct type_totals *) types;        /* by name */
    struct memory_totals memory_totals;
    struct arena memory;

    /* Of the window. */
    const struct topology *topology;
    ARRAY(bool) is_still; /* [interval]: the job used no CPU time; none until that is known */
};

/* The type, which is added if it is new. NULL if memory ran out. */
struct type_totals *totals_type(struct host_totals *totals, const char *name);

/* Whether signals, or the count of cores, need its tables. */
bool totals_use_type(const struct type_totals *type);

/* Whether one of the recipes of a struct type_totals could use the key. */
bool totals_need_key(const void *context, const struct column *column);

/* Starts a window with these times, before its tables are added: that of `job` first. */
void totals_start_window(struct host_totals *totals, const int64_t *times, size_t n_times,
                         struct margins margins, const struct topology *topology);

/* 1; 0 if a later sample could still change what the table's last rows count; or -ENOMEM. */
int totals_add_table(struct host_totals *totals, struct type_totals *type,
                     const struct js_table *table, struct grid grid);

/* What the whole table's series would say, but for its arrays. */
struct js_series totals_series(const struct host_totals *totals, const struct type_totals *type,
                               size_t device, size_t key);

struct js_type_quality totals_assess(const struct host_totals *totals,
                                     const struct type_totals *type);

void totals_free(struct host_totals *totals);

#endif
