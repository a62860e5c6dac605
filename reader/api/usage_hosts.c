#include <math.h>
#include <stdlib.h>

#include "reader/api/usage.h"
#include "reader/index/rows.h"
#include "reader/index/shares.h"
#include "reader/runs/hosts.h"

enum {
    HOSTS_SHARES,
    HOSTS_NODE_LIST,
    HOSTS_N_NODES,
    HOSTS_CORES
};

static int add_share(struct host_shares *shares, const char *host, struct host_share share)
{
    ssize_t number = names_add(&shares->hosts, short_name(host).text);
    return number < 0 || ((size_t)number == shares->list.count && !ARRAY_PUSH(shares->list, share))
               ? -ENOMEM
               : 0;
}

static int add_unmeasured(void *context, const char *host, struct js_error *error)
{
    (void)error;
    return add_share(context, host, (struct host_share){0});
}

static bool add_sampled(void *context, const char *host, const float *figures)
{
    return !add_share(context, host,
                      (struct host_share){fmax(figures[SHARE_HELD], 0), !isnan(figures[SHARE_BUSY]),
                                          fmax(figures[SHARE_BUSY], 0)});
}

/* Hosts that do not say what the run held share the rest of its CPUs evenly. */
static void normalize(struct host_shares *shares, double cores)
{
    struct host_share *first = shares->list.items, *end = first + shares->list.count, sum = {0};
    double n_unknown = 0, known = 0;
    for (struct host_share *share = first; share < end; share++) {
        n_unknown += share->held == 0;
        known += share->held;
    }
    double each = cores > known ? (cores - known) / fmax(n_unknown, 1)
                  : known > 0   ? known / ((double)shares->list.count - n_unknown)
                                : 1;
    for (struct host_share *share = first; share < end; share++) {
        share->held = share->held > 0 ? share->held : each;
        share->measured *= share->held;
        sum = (struct host_share){sum.held + share->held, sum.measured + share->measured,
                                  sum.used + share->used};
    }
    for (struct host_share *share = first; share < end; share++) {
        share->held /= sum.held;
        share->measured = sum.measured > 0 ? share->measured / sum.measured : share->held;
        share->used = sum.used > 0 ? share->used / sum.used : share->measured;
    }
}

void host_shares_find(struct index *index, sqlite3_stmt *row, int first, struct host_shares *shares)
{
    names_free(&shares->hosts);
    shares->hosts = (struct names){0};
    shares->list.count = 0;
    shares_read(index, row, first + HOSTS_SHARES, add_sampled, shares);
    /* The scheduler may know a node by another name than its samples do. */
    if (shares->list.count < (size_t)sqlite3_column_int64(row, first + HOSTS_N_NODES))
        row_has_host(index, NULL, NULL, index_text(index, row, first + HOSTS_NODE_LIST),
                     add_unmeasured, shares);
    if (index_note_memory(index, shares->list.count || !add_unmeasured(shares, "", NULL)))
        normalize(shares, sqlite3_column_double(row, first + HOSTS_CORES));
}

void host_shares_free(struct host_shares *shares)
{
    names_free(&shares->hosts);
    free(shares->list.items);
}
