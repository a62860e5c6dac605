#include "reader/index/peers.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash_table.h"
#include "base/median.h"

/* Speeds are logarithms here, so 0.1 is about a tenth. */
#define SOUGHT_LOSS 0.1 /* that the odds are best at finding */
#define LEAST_NOISE 0.03
#define LEAST_ODDS 0.1 /* since some jobs do not feel a node's fault */

#define LEAST_USAGE 0.5
#define LEAST_SECONDS 10

enum {
    CROWDING_LEVELS = 5
};

/* A share's speed, among those that it can be compared with. */
struct peer {
    uint64_t group;
    uint32_t host, run;
    int64_t end;
    double speed;
};

struct comparer {
    const struct shares *shares;
    uint64_t *kinds;  /* for each host, of its CPUs; 0 if unknown */
    uint64_t *groups; /* for each share; 0 if it has no peers */
    struct peer *peers;
    double *values; /* room for one for each share */
};

static const struct shared_run *run_of(const struct comparer *comparer, const struct share *share)
{
    return &comparer->shares->runs.items[share->run];
}

/* ---- How busy a share's neighbours kept its node ---- */

struct load_change {
    uint32_t host, share;
    int64_t time;
    bool ends;
};

static int by_host_and_time(const void *left, const void *right)
{
    const struct load_change *a = left, *b = right;
    return a->host != b->host   ? ORDER(a->host, b->host)
           : a->time != b->time ? ORDER(a->time, b->time)
                                : ORDER(a->ends, b->ends);
}

static double busy_cpus(const struct share *share)
{
    return isnan(share->figures[SHARE_BUSY]) ? fmax(share->figures[SHARE_HELD], 0)
                                             : share->figures[SHARE_BUSY];
}

/* Puts in `values` the CPU-seconds of all runs on the share's host while it ran. Returns the most
 * CPUs that were ever busy on a host, or NaN if memory ran out. */
static double add_up_neighbours(const struct comparer *comparer)
{
    const struct share *shares = comparer->shares->list.items;
    size_t count = 2 * comparer->shares->list.count;
    struct load_change *changes = calloc(count + 1, sizeof *changes);
    if (!changes)
        return NAN;
    for (size_t i = 0; i < count; i++) {
        struct period period = run_of(comparer, &shares[i / 2])->period;
        changes[i] = (struct load_change){shares[i / 2].host, (uint32_t)(i / 2),
                                          i % 2 ? period.until : period.since, i % 2};
    }
    array_sort(changes, count, sizeof *changes, by_host_and_time);
    double load = 0, work = 0, most = 1;
    for (const struct load_change *change = changes; change < changes + count; change++) {
        if (change > changes && change->host == change[-1].host)
            work += load * (double)(change->time - change[-1].time) / 1e9;
        load += (change->ends ? -1 : 1) * busy_cpus(&shares[change->share]);
        most = fmax(most, load);
        double *own = &comparer->values[change->share];
        *own = change->ends ? work - *own : work;
    }
    free(changes);
    return most;
}

/* ---- Peers ---- */

static bool is_near(double a, double b, double tolerance)
{
    return !(fabs(a - b) > tolerance * fmax(a, b));
}

static double work_figure(const struct share *share, enum share_figure figure)
{
    return figure == SHARE_FLOPS ? share->figures[figure] / share->figures[SHARE_CLOCK_RATE]
                                 : share->figures[figure];
}

/* Takes out of their group the hosts of a job that did unlike work, since clocks follow the work.
 * The first host, which has rank 0, is held to more. */
static void drop_unlike_hosts(const struct comparer *comparer, size_t first, size_t count)
{
    static const struct {
        enum share_figure figure;
        double tolerance, of_first;
    } checks[] = {{SHARE_BUSY, 0.25, 0.05}, {SHARE_CPI, 1, 0.1}, {SHARE_FLOPS, 1, 0.15}};
    const struct share *shares = comparer->shares->list.items + first;
    for (size_t check = 0; check < COUNT_OF(checks); check++) {
        size_t n_known = 0;
        for (size_t i = 1; i < count; i++)
            n_known +=
                !isnan(comparer->values[n_known] = work_figure(&shares[i], checks[check].figure));
        double usual = median_of(comparer->values, n_known);
        for (size_t i = 0; i < count; i++)
            if (!is_near(work_figure(&shares[i], checks[check].figure), usual,
                         i ? checks[check].tolerance : checks[check].of_first))
                comparer->groups[first + i] = 0;
    }
}

/* Peers are in one job or array, on one kind of node, with neighbours that were as busy. */
static bool find_groups(const struct comparer *comparer, const struct known_nodes *nodes)
{
    for (size_t i = 0; i < nodes->list.count; i++) {
        const struct known_node *node = &nodes->list.items[i];
        if (node->cpu_model || node->latest.cpus)
            comparer->kinds[i] =
                hash_mix(names_hash(node->cpu_model ? node->cpu_model : ""), node->latest.cpus);
    }
    const struct share *shares = comparer->shares->list.items;
    size_t count = comparer->shares->list.count;
    double most_busy = add_up_neighbours(comparer);
    for (size_t i = 0; i < count && !isnan(most_busy); i++) {
        const struct shared_run *run = run_of(comparer, &shares[i]);
        size_t n_cpus =
            shares[i].host < nodes->list.count ? nodes->list.items[shares[i].host].latest.cpus : 0;
        double seconds = (double)(run->period.until - run->period.since) / 1e9,
               cpus = n_cpus ? (double)n_cpus : most_busy;
        if (!run->user || seconds < LEAST_SECONDS)
            continue;
        double crowding = (comparer->values[i] / seconds - busy_cpus(&shares[i])) / cpus;
        uint64_t group = hash_mix(hash_mix(1, run->array), run->array ? 0 : shares[i].run);
        group = hash_mix(hash_mix(group, comparer->kinds[shares[i].host]),
                         (uint64_t)lround(fmin(fmax(crowding, 0), 1) * CROWDING_LEVELS));
        /* The counters and the kernel do not measure a clock alike. */
        comparer->groups[i] = hash_mix(group, isnan(shares[i].figures[SHARE_CLOCK_RATE]) != 0) | 1;
    }
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && shares[end].run == shares[first].run;)
            end++;
        if (shares[first].is_first)
            drop_unlike_hosts(comparer, first, end - first);
        else if (!run_of(comparer, &shares[first])->array)
            comparer->groups[first] = 0;
    }
    return !isnan(most_busy);
}

/* NaN if the share says nothing of it. Ranks that wait spin, so only tasks' work is compared. */
static double speed_of(const struct share *share, const struct shared_run *run,
                       enum node_measure measure)
{
    const float *figures = share->figures;
    if (!(figures[measure == MEASURE_GPU_THROTTLING ? SHARE_GPU_USAGE : SHARE_CORE_USAGE] >=
          LEAST_USAGE))
        return NAN;
    switch (measure) {
    case MEASURE_CLOCK_RATE:
        return figures[isnan(figures[SHARE_CLOCK_RATE]) ? SHARE_BUSY_CLOCK_RATE : SHARE_CLOCK_RATE];
    case MEASURE_THROTTLING:
        return 1.001 - figures[SHARE_CPU_THROTTLING];
    case MEASURE_GPU_THROTTLING:
        return 1.001 - figures[SHARE_GPU_THROTTLING];
    case MEASURE_TASK_SPEED:
        return run->array && run->has_succeeded ? 1 / run->elapsed : NAN;
    default:
        return run->array ? figures[SHARE_CLOCK_RATE] / figures[SHARE_CPI] : NAN;
    }
}

static int by_group_and_host(const void *left, const void *right)
{
    const struct peer *a = left, *b = right;
    return a->group != b->group ? ORDER(a->group, b->group)
           : a->host != b->host ? ORDER(a->host, b->host)
                                : ORDER(a->end, b->end);
}

static int by_speed(const void *left, const void *right)
{
    return ORDER(((const struct peer *)left)->speed, ((const struct peer *)right)->speed);
}

/* Tasks that start together are often alike, and go to one node. So a node counts once, with its
 * median. Returns how many nodes there are. */
static size_t join_tasks(struct peer *group, size_t count, double *values)
{
    size_t n_nodes = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && group[end].host == group[first].host; end++)
            values[end - first] = group[end].speed;
        group[n_nodes] = group[end - 1];
        group[n_nodes++].speed = median_of(values, end - first);
    }
    return n_nodes;
}

/* Of all but one, in a group that is sorted by speed. */
static double median_without(const struct peer *group, size_t count, size_t own)
{
    size_t low = (count - 2) / 2, high = (count - 1) / 2;
    return (group[low + (low >= own)].speed + group[high + (high >= own)].speed) / 2;
}

/* A trial's odds start as a weight: how much likelier its loss is for a slow node than for a sound
 * one, if the noise is normal. */
static bool weigh_group(struct peer *group, size_t count, enum node_measure measure,
                        double *distances, struct node_trials *trials)
{
    if (count < (measure == MEASURE_TASK_SPEED ? 3U : 2U))
        return true;
    array_sort(group, count, sizeof *group, by_speed);
    double middle = (group[(count - 1) / 2].speed + group[count / 2].speed) / 2;
    for (size_t i = 0; i < count; i++)
        distances[i] = fabs(group[i].speed - middle);
    double noise = fmax(LEAST_NOISE, count < 3 ? 0 : SIGMAS_PER_MAD * median_of(distances, count));
    double slope = SOUGHT_LOSS / (noise * noise), reach = fmax(SOUGHT_LOSS, 2 * noise);
    for (size_t i = 0; i < count; i++) {
        double loss = median_without(group, count, i) - group[i].speed,
               weight = exp(slope * (fmin(loss, reach) - SOUGHT_LOSS / 2));
        if (!ARRAY_PUSH(trials->list, (struct node_trial){group[i].host, group[i].run, measure,
                                                          (float)exp(-loss), (float)weight}))
            return false;
    }
    return true;
}

static uint64_t pool_of(const struct comparer *comparer, const struct node_trial *trial)
{
    return hash_mix(comparer->kinds[trial->host], comparer->shares->runs.items[trial->run].user);
}

static int by_pool(const void *left, const void *right, void *context)
{
    return ORDER(pool_of(context, left), pool_of(context, right));
}

/* The noise need not be normal. So weights are scaled down until they are at most 1 on average, in
 * each user's trials on each kind of node. */
static void turn_into_odds(const struct comparer *comparer, struct node_trial *trials, size_t count)
{
    qsort_r(trials, count, sizeof *trials, by_pool, (void *)comparer);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t pool = pool_of(comparer, &trials[first]);
        double total = 0;
        for (; end < count && pool_of(comparer, &trials[end]) == pool; end++)
            total += trials[end].odds;
        double mean = fmax(1, total / (double)(end - first));
        for (size_t i = first; i < end; i++)
            trials[i].odds = (float)(LEAST_ODDS + (1 - LEAST_ODDS) * trials[i].odds / mean);
    }
}

static bool compare_by(const struct comparer *comparer, enum node_measure measure,
                       struct node_trials *trials)
{
    struct peer *all = comparer->peers;
    size_t count = 0;
    for (size_t i = 0; i < comparer->shares->list.count; i++) {
        const struct share *share = &comparer->shares->list.items[i];
        const struct shared_run *run = run_of(comparer, share);
        double speed = comparer->groups[i] ? log(speed_of(share, run, measure)) : NAN;
        if (isfinite(speed))
            all[count++] = (struct peer){comparer->groups[i], share->host, share->run,
                                         run->period.until, speed};
    }
    array_sort(all, count, sizeof *all, by_group_and_host);
    bool good = true;
    size_t n_before = trials->list.count;
    for (size_t first = 0, end; good && first < count; first = end) {
        for (end = first + 1; end < count && all[end].group == all[first].group;)
            end++;
        good = weigh_group(all + first, join_tasks(all + first, end - first, comparer->values),
                           measure, comparer->values, trials);
    }
    if (trials->list.count > n_before)
        turn_into_odds(comparer, trials->list.items + n_before, trials->list.count - n_before);
    return good;
}

bool peers_compare(const struct shares *shares, const struct known_nodes *nodes,
                   struct node_trials *trials)
{
    size_t room = shares->list.count + 1;
    struct comparer comparer = {shares, calloc(shares->hosts.list.count + 1, sizeof(uint64_t)),
                                calloc(room, sizeof(uint64_t)), calloc(room, sizeof(struct peer)),
                                calloc(room, sizeof(double))};
    bool good = comparer.kinds && comparer.groups && comparer.peers && comparer.values &&
                find_groups(&comparer, nodes);
    for (enum node_measure measure = 0; good && measure < N_NODE_MEASURES; measure++)
        good = compare_by(&comparer, measure, trials);
    free(comparer.kinds);
    free(comparer.groups);
    free(comparer.peers);
    free(comparer.values);
    return good;
}
