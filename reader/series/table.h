/* One type of one host, by column. It is gathered raw, then corrected, derived and aligned. */
#ifndef READER_SERIES_TABLE_H
#define READER_SERIES_TABLE_H

#include "base/arena.h"
#include "base/array.h"
#include "reader/series/correct.h"
#include "record/record.h"

enum {
    TABLE_MAX_CELLS = 1 << 28
};

struct column {
    struct js_key key;
    uint32_t likeness; /* of its name, for finding it fast */
    uint64_t scale;
    struct counter_rules rules;
    struct rec_facts facts; /* of the key in the file */
    bool is_sum;            /* of other columns */
};

/* Which keys a summary needs the values of. A zeroed one needs all. */
struct key_choice {
    bool (*is_needed)(const void *context, const struct column *column);
    const void *context;
    bool counts_others; /* their corrections, so that they are left out only where they are plain */
};

/* How long a hardware counter was enabled, and how long it ran. */
struct timing {
    uint64_t wanted, ran;
};

struct js_table {
    struct js_table_info info;
    const char *host;
    const char *only_key; /* if not NULL, columns that it does not need are left out */
    struct key_choice choice;
    bool per_cpu;         /* its devices are the job's CPUs */
    bool includes_others; /* its values include those of other jobs, if there are any */
    struct margins margins;
    size_t last_doubt; /* as in struct corrector */
    const char **devices;
    ARRAY(struct column) columns;
    ARRAY(struct column) plain_columns; /* that have been left out, as plain.h explains */
    const struct rec_type **stored; /* [time]: the type in the file, or NULL. Only for deriving. */
    uint64_t *values;               /* [device][key][time] */
    uint8_t *states;
    bool *flat;               /* [device][key], as correct.h explains; until it is corrected */
    struct js_series *series; /* [device][key] */
    struct timing *timings;   /* likewise; NULL if no key is timed */
    struct carry *carry;      /* from window to window; or NULL */
    int64_t *carried_from;    /* [device][key]: as carry.h explains, or 0; NULL for none */
    const struct page_file *page_file; /* that the values and states lie in, or NULL */
    struct js_table *censored;         /* what a viewer gets in its place, or NULL */
    struct arena memory;
};

void table_free(struct js_table *table); /* frees the pointer too */

/* The column with this name, or -1. */
int table_column(const struct js_table *table, const char *name);

/* Gives its index, or -ENOMEM. */
int table_add_column(struct js_table *table, struct column column);

/* Drops all other columns of a derived table, if it has this one. */
void table_keep_column(struct js_table *table, const char *name);

/* Allocates zeroed arrays of so many times for the table's series, or neither. */
int table_allocate(const struct js_table *table, size_t n_times, uint64_t **values,
                   uint8_t **states, struct js_error *error);

/* Where a series starts in `values` and `states`. */
static inline size_t table_offset(const struct js_table *table, size_t device, size_t key)
{
    return (device * table->info.n_keys + key) * table->info.n_times;
}

#endif
