#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reader/api/usage.h"
#include "reader/index/rows.h"
#include "reader/runs/hosts.h"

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

static int add_measured(struct host_shares *shares, const char *lines)
{
    int result = 0;
    for (const char *end; !result && lines && (end = strchr(lines, '\n')); lines = end + 1) {
        char *rest, host[REC_MAX_NAME + 1];
        double held = (double)strtoull(lines, &rest, 10), busy = (double)strtoull(rest, &rest, 10);
        if (rest >= end)
            break;
        snprintf(host, sizeof host, "%.*s", (int)(end - rest - 1), rest + 1);
        result = add_share(shares, host, (struct host_share){held / 1000, 1, busy / 1000});
    }
    return result;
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

void host_shares_find(struct index *index, const struct run_hosts *run, struct host_shares *shares)
{
    names_free(&shares->hosts);
    shares->hosts = (struct names){0};
    shares->list.count = 0;
    int result = run->host_cores ? add_measured(shares, run->host_cores)
                 : run->host && !run->other_hosts
                     ? add_share(shares, run->host, (struct host_share){0, 1, 1})
                     : 0;
    /* The scheduler may know a node by another name than its samples do. */
    if (!result)
        row_has_host(index, run->host, run->other_hosts, run->has_all ? NULL : run->node_list,
                     add_unmeasured, shares);
    if (!result && !shares->list.count)
        result = add_unmeasured(shares, "", NULL);
    if (index_note_memory(index, !result))
        normalize(shares, run->cores);
}

void host_shares_free(struct host_shares *shares)
{
    names_free(&shares->hosts);
    free(shares->list.items);
}
