#include <math.h>
#include <stdlib.h>

#include "reader/api/usage.h"

static bool has_key(const struct usage_split *split, enum usage_key_kind kind)
{
    return split->keys[0].kind == kind || split->keys[1].kind == kind;
}

bool usage_needs_hosts(const struct usage_split *split)
{
    return has_key(split, KEY_HOST) || split->nodes.count;
}

static struct seconds overlap(struct seconds a, struct seconds b)
{
    return (struct seconds){fmax(a.since, b.since), fmin(a.until, b.until)};
}

/* What takes no time lies wholly where it starts. */
static double share_in(struct seconds whole, struct seconds part)
{
    struct seconds both = overlap(whole, part);
    return whole.until > whole.since
               ? fmax(0, both.until - both.since) / (whole.until - whole.since)
               : both.until >= both.since;
}

/* The local day or month that holds a time, or all time if neither is a key. */
static struct seconds find_part(struct usage_split *split, double time)
{
    struct calendar_part *part = &split->part;
    bool is_day = has_key(split, KEY_DAY);
    if (time <= 0 || (!is_day && !has_key(split, KEY_MONTH))) {
        *part = (struct calendar_part){0};
        return (struct seconds){0, INFINITY};
    }
    if (time >= part->time.since && time < part->time.until)
        return part->time;
    struct tm now;
    localtime_r(&(time_t){(time_t)time}, &now);
    strftime(part->day, sizeof part->day, "%Y-%m-%d", &now);
    strftime(part->month, sizeof part->month, "%Y-%m", &now);
    struct tm first = {.tm_year = now.tm_year,
                       .tm_mon = now.tm_mon,
                       .tm_mday = is_day ? now.tm_mday : 1,
                       .tm_isdst = -1},
              next = first;
    *(is_day ? &next.tm_mday : &next.tm_mon) += 1;
    /* Where clocks change at midnight, mktime may pick the wrong one of two. */
    part->time = (struct seconds){fmin(time, (double)mktime(&first)),
                                  fmax(floor(time) + 1, (double)mktime(&next))};
    return part->time;
}

static struct js_usage_row *row_of(const struct usage_split *split, struct js_usage *usage,
                                   const char *const *facts, const char *host)
{
    const char *names[MOST_USAGE_KEYS] = {0};
    for (size_t i = 0; i < MOST_USAGE_KEYS && split->keys[i].kind; i++) {
        enum usage_key_kind kind = split->keys[i].kind;
        const char *name = kind == KEY_HOST    ? host
                           : kind == KEY_DAY   ? split->part.day
                           : kind == KEY_MONTH ? split->part.month
                                               : facts[i];
        names[i] = name ? name : "";
    }
    return usage_row_of(usage, names);
}

/* ---- Runs ---- */

/* Only what ran on a node while it was part of the machine counts towards the machine's share. */
static struct js_usage_row amounts_on(const struct usage_split *split, const struct usage_run *run,
                                      size_t host, struct seconds time)
{
    const struct host_share *share = &run->shares->list.items[host];
    double in_time = share_in(run->time, time);
    struct js_usage_row part = {.energy = NAN};
    usage_add_amounts(&part, &run->whole, in_time * share->held);
    part.measured_core_hours = in_time * share->measured * run->whole.measured_core_hours;
    part.used_core_hours = in_time * share->used * run->whole.used_core_hours;
    ssize_t node = names_find(&split->node_names, run->shares->hosts.list.items[host]);
    if (node >= 0) {
        double on_node = share_in(run->time, overlap(time, split->nodes.items[node].time));
        part.machine_allocated_hours = on_node * share->held * run->whole.core_hours;
        part.machine_used_hours = on_node * share->used * run->whole.used_core_hours;
    }
    return part;
}

static bool add_time(struct usage_split *split, const struct usage_run *run, struct seconds time)
{
    struct js_usage_row *row = NULL;
    for (size_t i = 0; i < (run->shares ? run->shares->list.count : 1); i++) {
        /* Another node's row would have only the jobs that it shared with those asked for. */
        if (run->shares && has_key(split, KEY_HOST) && split->hosts->list.count &&
            names_find(split->hosts, run->shares->hosts.list.items[i]) < 0)
            continue;
        if (!row || has_key(split, KEY_HOST)) {
            row = row_of(split, split->usage, run->names,
                         run->shares ? run->shares->hosts.list.items[i] : NULL);
            if (!row)
                return false;
            usage_add_counts(row, &run->whole);
        }
        struct js_usage_row part = run->shares ? amounts_on(split, run, i, time) : run->whole;
        double share = run->shares ? 1 : share_in(run->time, time);
        usage_add_amounts(row, &part, share);
        usage_add_amounts(&split->usage->total, &part, share);
    }
    return true;
}

bool usage_add_run(struct usage_split *split, const struct usage_run *run)
{
    usage_add_counts(&split->usage->total, &run->whole);
    if (!split->is_clipped) {
        find_part(split, run->time.since);
        return add_time(split, run, run->time);
    }
    struct seconds rest = overlap(run->time, split->period);
    do {
        struct seconds part = overlap(rest, find_part(split, rest.since));
        if (!add_time(split, run, part))
            return false;
        rest.since = part.until;
    } while (rest.since < rest.until);
    return true;
}

/* ---- The machine ---- */

bool usage_note_node(struct usage_split *split, const char *host, const char *cluster, double cpus,
                     struct seconds time)
{
    ssize_t number = names_add(&split->node_names, host),
            of_cluster = names_add(&split->clusters, cluster ? cluster : "");
    if (number < 0 || of_cluster < 0 ||
        ((size_t)number == split->nodes.count &&
         !ARRAY_PUSH(split->nodes, (struct usage_node){.time = time})))
        return false;
    struct usage_node *node = &split->nodes.items[number];
    *node =
        (struct usage_node){{node->time.since, time.until}, split->clusters.list.items[of_cluster]};
    struct usage_offer *last =
        split->offers.count ? &split->offers.items[split->offers.count - 1] : NULL;
    if (last && last->node == (size_t)number) {
        last->time.until = last->cpus == cpus ? time.until : time.since;
        if (last->cpus == cpus)
            return true;
    }
    return ARRAY_PUSH(split->offers, (struct usage_offer){(size_t)number, time, cpus});
}

static bool add_offer(struct usage_split *split, struct js_usage *machine,
                      const struct usage_offer *offer)
{
    const struct usage_node *node = &split->nodes.items[offer->node];
    const char *names[MOST_USAGE_KEYS];
    for (size_t i = 0; i < MOST_USAGE_KEYS; i++)
        names[i] = split->keys[i].kind == KEY_CLUSTER ? node->cluster : NULL;
    for (struct seconds rest = overlap(offer->time, split->period); rest.since < rest.until;) {
        struct seconds part = overlap(rest, find_part(split, rest.since));
        struct js_usage_row *row =
            row_of(split, machine, names, split->node_names.list.items[offer->node]);
        if (!row)
            return false;
        row->core_hours += offer->cpus * (part.until - part.since) / 3600;
        machine->total.core_hours += offer->cpus * (part.until - part.since) / 3600;
        rest.since = part.until;
    }
    return true;
}

/* The row of `other` that has the same host, cluster and time. */
static struct js_usage_row *counterpart(const struct usage_split *split,
                                        const struct js_usage_row *row, struct js_usage *other)
{
    const char *names[MOST_USAGE_KEYS] = {row->name, row->second_name};
    for (size_t i = 0; i < MOST_USAGE_KEYS && split->keys[i].kind; i++)
        names[i] = names[i] && split->keys[i].kind != KEY_FACT ? names[i] : "";
    return usage_row_of(other, names);
}

bool usage_add_machine(struct usage_split *split, bool adds_rows)
{
    struct js_usage *usage = split->usage, *machine = calloc(1, sizeof *machine);
    bool is_good = machine;
    for (size_t i = 0; is_good && i < split->offers.count; i++)
        is_good = add_offer(split, machine, &split->offers.items[i]);
    for (size_t i = 0; is_good && adds_rows && !has_key(split, KEY_FACT) && i < machine->sums.count;
         i++)
        is_good = counterpart(split, &machine->sums.items[i].row, usage);
    for (size_t i = 0; is_good && split->nodes.count && i < usage->sums.count; i++) {
        struct js_usage_row *row = &usage->sums.items[i].row;
        const struct js_usage_row *offered = counterpart(split, row, machine);
        is_good = offered;
        row->machine_core_hours = offered && offered->core_hours > 0 ? offered->core_hours : NAN;
    }
    if (is_good && machine->total.core_hours > 0)
        usage->total.machine_core_hours = machine->total.core_hours;
    js_usage_free(machine);
    return is_good;
}

void usage_split_free(struct usage_split *split)
{
    names_free(&split->node_names);
    names_free(&split->clusters);
    free(split->nodes.items);
    free(split->offers.items);
    *split = (struct usage_split){split->usage, split->keys, split->is_clipped,
                                  .period = split->period, split->hosts};
}
