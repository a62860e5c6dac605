#include "reader/index/slow_nodes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/median.h"

#define FALSE_ALARMS 0.01  /* the chance that a survey names any node, if all are alike */
#define RECOVERED_AT 0.002 /* odds */

enum {
    FEWEST_NODES = 100, /* a smaller site is held to the same odds */
    FEWEST_USERS = 3,
    JOBS_NAMED = 3,
    LONGEST_DAYS = 32,
    MOST_RUNS = 500000
};

static const struct {
    const char *name, *before, *after;
} measures[N_NODE_MEASURES] = {
    [MEASURE_CLOCK_RATE] = {"clock_rate", "Its clock under load was", "slower than its peers'"},
    [MEASURE_THROTTLING] = {"throttling", "Its CPUs had", "less unthrottled time than its peers'"},
    [MEASURE_GPU_THROTTLING] = {"gpu_throttling", "Its GPUs had",
                                "less unthrottled time than its peers'"},
    [MEASURE_TASK_SPEED] = {"task_speed", "Its tasks ran", "slower than like tasks elsewhere"},
    [MEASURE_INSTRUCTION_RATE] = {"instruction_rate", "Its tasks did",
                                  "fewer instructions a second than like tasks elsewhere"},
};

struct judge {
    struct node_survey *survey;
    double needed; /* this and the next are logarithms of odds */
    double *by_user;
    double *values; /* room for one for each trial */
};

static const struct shared_run *run_of(const struct node_survey *survey,
                                       const struct node_trial *trial)
{
    return &survey->shares.runs.items[trial->run];
}

static int latest_first(const void *left, const void *right, void *context)
{
    const struct node_trial *a = left, *b = right;
    if (a->host != b->host || a->measure != b->measure)
        return a->host != b->host ? ORDER(a->host, b->host) : ORDER(a->measure, b->measure);
    const struct shared_run *one = run_of(context, a), *other = run_of(context, b);
    int order = ORDER(other->period.until, one->period.until);
    return order ? order : strcmp(one->job, other->job);
}

static void forget_users(const struct judge *judge, const struct node_trial *trials, size_t count)
{
    for (size_t i = 0; i < count; i++)
        judge->by_user[run_of(judge->survey, &trials[i])->user] = 0;
}

/* Multiplies the odds, from the latest trial back. For a node that is like its peers, the chance
 * that they ever reach X is at most 1/X (Ville's inequality). Returns over how many trials the
 * node has been slow, or 0. */
static size_t count_slow_trials(const struct judge *judge, const struct node_trial *trials,
                                size_t count)
{
    double all = 0, best = 0, capped = 0, cap = judge->needed / 2;
    size_t n_slow = 0;
    bool is_sure = false;
    for (size_t i = 0; i < count && all > log(RECOVERED_AT); i++) {
        /* One user's jobs may all have the same quirk. */
        double step = log((double)trials[i].odds),
               *own = &judge->by_user[run_of(judge->survey, &trials[i])->user];
        capped += fmin(*own + step, cap) - fmin(*own, cap);
        *own += step;
        all += step;
        is_sure |= capped >= judge->needed;
        if (all > best) {
            best = all;
            n_slow = i + 1;
        }
    }
    forget_users(judge, trials, count);
    return is_sure ? n_slow : 0;
}

/* False if memory ran out. */
static bool judge_node(const struct judge *judge, const struct node_trial *trials, size_t count)
{
    struct arena *memory = &judge->survey->shares.memory;
    struct js_node_evidence found = {measures[trials->measure].name,
                                     .n_runs = count_slow_trials(judge, trials, count),
                                     .since = INT64_MAX, .jobs = ""};
    for (size_t i = 0; i < found.n_runs && found.jobs; i++) {
        const struct shared_run *run = run_of(judge->survey, &trials[i]);
        judge->values[i] = trials[i].ratio;
        if (trials[i].ratio >= WORSE_BELOW)
            continue;
        found.n_users += judge->by_user[run->user]++ == 0;
        found.since = run->period.since < found.since ? run->period.since : found.since;
        if (found.n_worse++ < JOBS_NAMED)
            found.jobs =
                arena_printf(memory, "%s%s%s", found.jobs, *found.jobs ? "," : "", run->job);
    }
    forget_users(judge, trials, found.n_runs);
    if (!found.jobs)
        return false;
    found.ratio = median_of(judge->values, found.n_runs);
    if (found.n_users < FEWEST_USERS || found.ratio >= WORSE_BELOW)
        return true;
    found.message = arena_printf(
        memory, "%s %.0f%% %s. It was worse in %zu of %zu jobs or arrays, of %zu users.",
        measures[trials->measure].before, 100 * (1 - found.ratio), measures[trials->measure].after,
        found.n_worse, found.n_runs, found.n_users);
    return found.message &&
           ARRAY_PUSH(judge->survey->slow, (struct slow_node){trials->host, found});
}

/* The false alarms are shared out among all nodes, and all measures that the site has. */
static bool judge_all(struct node_survey *survey, struct node_trial *trials, size_t count)
{
    unsigned used = 0;
    for (size_t i = 0; i < count; i++)
        used |= 1U << trials[i].measure;
    double n_tests =
        fmax((double)survey->shares.hosts.list.count, FEWEST_NODES) * __builtin_popcount(used);
    struct judge judge = {survey, log(n_tests / FALSE_ALARMS),
                          calloc(survey->shares.users.list.count + 1, sizeof(double)),
                          calloc(count, sizeof(double))};
    qsort_r(trials, count, sizeof *trials, latest_first, survey);
    bool good = judge.by_user && judge.values;
    for (size_t first = 0, end = 0; good && first < count; first = end) {
        while (end < count && trials[end].host == trials[first].host &&
               trials[end].measure == trials[first].measure)
            end++;
        good = judge_node(&judge, trials + first, end - first);
    }
    free(judge.by_user);
    free(judge.values);
    return good;
}

struct period survey_usual_period(const struct index *index, int64_t until)
{
    return query_recent_period(index, until, LONGEST_DAYS, MOST_RUNS);
}

void survey_make(struct index *index, const struct view *view, struct period period, bool compares,
                 struct node_survey *survey)
{
    const struct known_nodes *nodes = nodes_known(index);
    struct node_trials trials = {0};
    for (size_t i = 0; nodes && i < nodes->list.count; i++)
        index_note_memory(index, names_add(&survey->shares.hosts, nodes->list.items[i].name) >= 0);
    shares_find(index, view, period, &survey->shares);
    if (compares && index_is_good(index))
        index_note_memory(index, peers_compare(&survey->shares, nodes, &trials) &&
                                     (!trials.list.count ||
                                      judge_all(survey, trials.list.items, trials.list.count)));
    free(trials.list.items);
}

void survey_free(struct node_survey *survey)
{
    shares_free(&survey->shares);
    free(survey->slow.items);
    *survey = (struct node_survey){0};
}
