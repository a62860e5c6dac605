/* The parts of js_archive_usage. usage.c reads the runs from the index, and gives them to these. */
#ifndef READER_API_USAGE_H
#define READER_API_USAGE_H

#include "reader/index/index.h"

enum {
    MOST_USAGE_KEYS = 2
};

enum usage_key_kind {
    KEY_NONE,
    KEY_FACT,
    KEY_CLUSTER,
    KEY_HOST,
    KEY_MONTH,
    KEY_DAY
};

struct usage_key {
    const char *name;
    enum usage_key_kind kind;
};

static inline bool key_is_time(const struct usage_key *key)
{
    return key->kind >= KEY_MONTH;
}

/* ---- usage_rows.c: the rows, and their order ---- */

struct usage_sum {
    struct js_usage_row row;
    size_t group; /* the number of its first name */
};

struct js_usage {
    struct js_usage_info info;
    struct names names; /* of both keys */
    struct names pairs; /* of those names' numbers, in the rows' order until they are sorted */
    ARRAY(struct usage_sum) sums;
    struct js_usage_row total;
    struct problems problems;
};

/* Removes the rows, and keeps the problems. A zeroed one needs this first. */
void usage_clear(struct js_usage *usage);

/* The row of these names, which is added if it is new. An unknown name is "", and the second is
 * NULL if there is one key. NULL if memory ran out. */
struct js_usage_row *usage_row_of(struct js_usage *usage, const char *const *wanted);

/* Adds that share of the amounts. */
void usage_add_amounts(struct js_usage_row *row, const struct js_usage_row *run, double share);
void usage_add_counts(struct js_usage_row *row, const struct js_usage_row *run);

struct usage_order {
    int column; /* -1 for the usual order */
    bool descending;
};

/* From NAME or -NAME. */
int usage_order_parse(const struct usage_key *keys, const char *text, struct usage_order *order,
                      struct js_error *error);

/* False if memory ran out. */
bool usage_sort(struct js_usage *usage, const struct usage_key *keys, struct usage_order order);

/* ---- usage_hosts.c: how a run is shared among its hosts ---- */

/* The shares of each kind add up to 1, or are all 0. */
struct host_share {
    double held, measured, used;
};

/* A zeroed one is empty. */
struct host_shares {
    struct names hosts;
    ARRAY(struct host_share) list; /* in the same order */
};

#define HOST_SHARES_SQL \
    "shares, node_list, ifnull(nodes, max(hosts, 1)), ifnull(cores, sampled_cores)"

/* From those columns, which start at `first`. A run that names no host gets one named "". */
void host_shares_find(struct index *index, sqlite3_stmt *row, int first,
                      struct host_shares *shares);
void host_shares_free(struct host_shares *shares);

/* ---- usage_split.c: a run's parts in each day, month and host ---- */

/* Epoch seconds; the second is not included. */
struct seconds {
    double since, until;
};

struct usage_node {
    struct seconds time; /* from its first sample to its last */
    const char *cluster; /* or "" */
};

/* A part of that time in which its number of CPUs stayed the same. */
struct usage_offer {
    size_t node;
    struct seconds time;
    double cpus;
};

/* The day or month that was needed last. */
struct calendar_part {
    struct seconds time;
    char day[16], month[16];
};

/* Zero the members after `hosts`. */
struct usage_split {
    struct js_usage *usage;
    const struct usage_key *keys;
    bool is_clipped;
    struct seconds period;
    const struct names *hosts; /* that were asked for; empty for all */

    struct names node_names; /* of the machine; none if its share is not wanted */
    ARRAY(struct usage_node) nodes;
    ARRAY(struct usage_offer) offers;
    struct names clusters;
    struct calendar_part part;
};

struct usage_run {
    struct js_usage_row whole;
    struct seconds time;                /* 0 if it is unknown */
    const char *names[MOST_USAGE_KEYS]; /* for keys that are facts, or the cluster */
    const struct host_shares *shares;   /* NULL unless usage_needs_hosts */
};

bool usage_needs_hosts(const struct usage_split *split);

/* These three are false if memory ran out. Give each node's periods in order, before any run. */
bool usage_note_node(struct usage_split *split, const char *host, const char *cluster, double cpus,
                     struct seconds time);
bool usage_add_run(struct usage_split *split, const struct usage_run *run);

/* Gives each row what the nodes offered. With `adds_rows`, a host or a time that had no job gets a
 * row too. */
bool usage_add_machine(struct usage_split *split, bool adds_rows);

void usage_split_free(struct usage_split *split);

#endif
