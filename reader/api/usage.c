/* Adding up runs. SQL gives their terms; its GROUP BY would sort them all, at twice the cost. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "reader/api/service.h"
#include "reader/api/usage.h"
#include "reader/index/nodes.h"
#include "reader/index/refresh.h"
#include "reader/index/rows.h"
#include "reader/index/summaries.h"

static const struct usage_key known_keys[] = {
    {"user", KEY_FACT},    {"account", KEY_FACT},     {"partition", KEY_FACT},
    {"program", KEY_FACT}, {"application", KEY_FACT}, {"cluster", KEY_CLUSTER},
    {"host", KEY_HOST},    {"day", KEY_DAY},          {"month", KEY_MONTH},
};

struct question {
    struct js_archive *archive;
    struct filter filter;
    struct usage_key keys[MOST_USAGE_KEYS];
    struct usage_order order;
    struct usage_split split;
    struct host_shares shares;
    size_t n_pruned, n_lacking;
};

enum column {
    SUM_NAME,
    SUM_LACKS_FIGURES = SUM_NAME + MOST_USAGE_KEYS,
    SUM_IS_PRUNED,
    SUM_FINDINGS,
    SUM_WASTE,
    SUM_GPU_WASTE,
    SUM_JOULES,
    SUM_SECONDS,
    SUM_CORES,
    SUM_SAMPLED_CORES,
    SUM_LACKS_TIME,
    SUM_RESIZED_SECONDS,
    SUM_GPU_SECONDS,
    SUM_CPU_USAGE,
    SUM_FROM, /* this and the next only if times are needed */
    SUM_UNTIL,
    SUM_HOSTS /* several, and only if hosts are needed */
};

/* Accounting may have no times, or none yet. A job that never started has rightly none. */
#define LACKS_TIME                                                                                 \
    "CASE WHEN hosts OR elapsed NOTNULL THEN 0 WHEN has_start THEN state IS 'RUNNING' AND length " \
    "<= 0 "                                                                                        \
    "ELSE ifnull(state, '') NOT IN ('PENDING', 'CANCELLED') END"
/* Accounting with no elapsed time may still show that the samples missed part of the run. */
#define UNSAMPLED "(ended - began - length / 1e9)"
#define SECONDS                                                                           \
    "(coalesce(nullif(seconds, 0), elapsed, 0) + CASE WHEN elapsed ISNULL AND " UNSAMPLED \
    " > 60 THEN " UNSAMPLED " ELSE 0 END)"

static bool needs_times(const struct question *question)
{
    return question->filter.is_clipped || question->keys[0].kind >= KEY_HOST ||
           question->keys[1].kind >= KEY_HOST;
}

/* Old figures count too, but then the runs are summarized and all is added anew. */
static void write_terms(struct query *query, const struct question *question)
{
    for (const struct usage_key *key = question->keys; key < question->keys + MOST_USAGE_KEYS;
         key++) {
        if (key->kind == KEY_FACT || key->kind == KEY_CLUSTER)
            query_add_field(query, field_find(question->archive, key->name, NULL));
        query_add(query, key->kind == KEY_FACT || key->kind == KEY_CLUSTER ? ", " : "NULL, ");
    }
    query_add(query, LACKS_FIGURES
              ", pruned, findings, waste, gpu_waste, joules, " SECONDS
              ", ifnull(cores, sampled_cores), sampled_cores, " LACKS_TIME ", cpu_seconds, "
              "CASE WHEN gpu_count OR gpu_seconds THEN ifnull(gpu_seconds, gpu_count * " SECONDS
              ") ELSE sampled_gpu_seconds END, ");
    int metric = js_archive_find_metric(question->archive, "cpu_usage", NULL),
        column = metric < 0 ? -1 : rows_metric_column(query->index, (size_t)metric);
    if (column >= 0 && (size_t)column < query->layer->n_metrics)
        sqlite3_str_appendf(query->sql, "m%d", column);
    else
        query_add(query, "NULL");
    if (needs_times(question))
        query_add(query, ", " CHARGED_FROM ", " CHARGED_UNTIL);
    if (usage_needs_hosts(&question->split))
        query_add(query, ", " HOST_SHARES_SQL);
    query_add_from(query);
    query_add(query, " AND ");
    query_add_where(query);
}

static struct js_usage_row amounts_of(sqlite3_stmt *run)
{
    double hours = sqlite3_column_double(run, SUM_SECONDS) / 3600,
           cores = sqlite3_column_double(run, SUM_CORES),
           resized = sqlite3_column_double(run, SUM_RESIZED_SECONDS) / 3600;
    struct js_usage_row row = {
        .n_runs = 1,
        .n_failed = sqlite3_column_int(run, SUM_LACKS_FIGURES) != 0,
        .n_flagged = sqlite3_column_int(run, SUM_FINDINGS) > 0,
        .n_uncounted = hours > 0 ? cores == 0 : sqlite3_column_int(run, SUM_LACKS_TIME) != 0,
        .core_hours = resized > 0 ? resized : cores * hours,
        .gpu_hours = sqlite3_column_double(run, SUM_GPU_SECONDS) / 3600,
        .wasted_core_hours = sqlite3_column_double(run, SUM_WASTE),
        .wasted_gpu_hours = sqlite3_column_double(run, SUM_GPU_WASTE),
        .energy = sqlite3_column_type(run, SUM_JOULES) == SQLITE_NULL
                      ? NAN
                      : sqlite3_column_double(run, SUM_JOULES)};
    if (sqlite3_column_type(run, SUM_CPU_USAGE) != SQLITE_NULL) {
        double measured = sqlite3_column_double(run, SUM_SAMPLED_CORES) * hours;
        row.measured_core_hours = resized > 0 && resized < measured ? resized : measured;
        row.used_core_hours = row.measured_core_hours * sqlite3_column_double(run, SUM_CPU_USAGE);
    }
    return row;
}

static void add_run(struct index *index, struct question *question, sqlite3_stmt *row)
{
    struct usage_run run = {.whole = amounts_of(row)};
    for (int i = 0; i < MOST_USAGE_KEYS && question->keys[i].kind; i++)
        run.names[i] = index_text(index, row, SUM_NAME + i);
    if (needs_times(question)) {
        run.time.since = sqlite3_column_double(row, SUM_FROM);
        run.time.until = run.time.since > 0 ? sqlite3_column_double(row, SUM_UNTIL) : 0;
    }
    if (usage_needs_hosts(&question->split)) {
        host_shares_find(index, row, SUM_HOSTS, &question->shares);
        run.shares = &question->shares;
    }
    if (index_is_good(index))
        index_note_memory(index, usage_add_run(&question->split, &run));
    question->n_lacking += run.whole.n_failed;
    question->n_pruned += sqlite3_column_int(row, SUM_IS_PRUNED) != 0;
}

/* With `stops`, only until it meets a run that lacks figures. */
static void add_up(struct index *index, struct question *question, bool stops)
{
    struct query query = {
        .index = index, .filter = &question->filter, .view = &question->archive->view};
    usage_clear(question->split.usage);
    question->n_pruned = question->n_lacking = 0;
    for (size_t i = index->manifest.layers.count; i-- > 0 && !(stops && question->n_lacking);) {
        struct layer *layer = index->manifest.layers.items[i];
        if (!query_start(&query, layer))
            continue;
        write_terms(&query, question);
        sqlite3_stmt *runs = query_prepare(&query, layer);
        while (index_step(index, runs))
            add_run(index, question, runs);
        sqlite3_finalize(runs);
        index_release_layer(layer);
    }
}

static bool is_chosen(const struct names *set, const char *name)
{
    return !set->list.count || (name && names_find(set, name) >= 0);
}

/* A node that was down for a time still counts then, with the CPUs that it had last. */
static void find_machine(struct index *index, struct question *question)
{
    const struct known_nodes *known = nodes_known(index);
    const char *wanted = question->archive->view.cluster;
    struct usage_split *split = &question->split;
    struct uptimes uptimes = {0};
    nodes_find_uptimes(index, ALL_TIME, &uptimes);
    for (size_t i = 0; i < uptimes.list.count && index_is_good(index); i++) {
        const struct uptime *uptime = &uptimes.list.items[i];
        const struct known_node *node = &known->list.items[uptime->node];
        const char *cluster = node->cluster ? node->cluster : index->archive->cluster;
        if (!uptime->cpus || !is_chosen(&question->filter.sets[FILTER_HOST], node->name) ||
            !is_chosen(&question->filter.sets[FILTER_CLUSTER], cluster) ||
            (wanted && !(cluster && text_equal(cluster, wanted))))
            continue;
        index_note_memory(index,
                          usage_note_node(split, node->name, cluster, (double)uptime->cpus,
                                          (struct seconds){(double)uptime->period.since / 1e9,
                                                           (double)uptime->period.until / 1e9}));
    }
    free(uptimes.list.items);
}

/* A host or a month with no job is worth a row only if every job would have counted. */
static bool takes_all_jobs(const struct filter *filter)
{
    size_t n_names = 0;
    for (enum filter_set set = 0; set < FILTER_N_SETS; set++)
        n_names += set == FILTER_CLUSTER || set == FILTER_HOST ? 0 : filter->sets[set].list.count;
    return !n_names && !filter->patterns.count && !filter->where && !filter->hides_ended &&
           !filter->hides_running;
}

static void answer(struct index *index, void *context)
{
    struct question *question = context;
    const struct view *view = &question->archive->view;
    struct problems *problems = &question->split.usage->problems;
    problems_free(problems);
    *problems = (struct problems){0};
    usage_split_free(&question->split);
    index_refresh_for(index, &question->filter, view, problems);
    if (question->filter.is_clipped && !view->user)
        find_machine(index, question);
    if (!question->filter.where_needs_summary)
        add_up(index, question, true);
    if (question->filter.where_needs_summary || question->n_lacking) {
        picks_summarize_all(index, &question->filter, view, problems);
        add_up(index, question, false);
    }
    problems_tell_of_pruned(problems, question->n_pruned);
    index_note_memory(index,
                      !problems->out_of_memory &&
                          usage_add_machine(&question->split, takes_all_jobs(&question->filter)));
}

/* ---- What is asked ---- */

static int parse_keys(struct question *question, const char *by, struct js_error *error)
{
    const char *word = by;
    for (struct usage_key *key = question->keys; word; key++) {
        word += strspn(word, " ");
        size_t length = strcspn(word, ", ");
        if (key == question->keys + MOST_USAGE_KEYS)
            return error_set(error, EINVAL,
                             "runs can be added up by two keys at most, not '%.200s'", by);
        for (size_t i = 0; i < COUNT_OF(known_keys); i++)
            if (strlen(known_keys[i].name) == length &&
                !strncasecmp(word, known_keys[i].name, length))
                *key = known_keys[i];
        word += length + strspn(word + length, " ");
        if (!key->kind || (*word && *word != ','))
            return error_set(error, EINVAL,
                             "runs cannot be added up by '%.200s'; give user, account, partition, "
                             "program or cluster; application, host, day or month; or two of those",
                             by);
        word = *word ? word + 1 : NULL;
    }
    return question->keys[0].name == question->keys[1].name
               ? error_set(error, EINVAL, "'%s' names the same key twice", by)
               : 0;
}

/* "clip" and "sort" are taken here, and the rest is a filter as any other. */
static int parse_filter(struct question *question, const char *const *pairs, struct js_error *error)
{
    ARRAY(const char *) rest = {0};
    int result = 0;
    bool is_clipped = false;
    for (; !result && pairs && pairs[0]; pairs += 2) {
        if (!pairs[1])
            result = error_set(error, EINVAL, "the filter '%s' has no value", pairs[0]);
        else if (text_equal(pairs[0], "sort"))
            result = usage_order_parse(question->keys, pairs[1], &question->order, error);
        else if (!text_equal(pairs[0], "clip"))
            result = ARRAY_PUSH(rest, pairs[0]) && ARRAY_PUSH(rest, pairs[1])
                         ? 0
                         : error_no_memory(error);
        else if (!(is_clipped = text_equal(pairs[1], "yes")) && !text_equal(pairs[1], "no"))
            result = error_set(error, EINVAL, "clip '%.200s': it must be yes or no", pairs[1]);
    }
    if (!result)
        result = ARRAY_PUSH(rest, NULL)
                     ? filter_parse(question->archive, rest.items, &question->filter, error)
                     : error_no_memory(error);
    free(rest.items);
    question->filter.is_clipped = is_clipped;
    question->filter.wants_summaries = true;
    question->filter.wants_recent = false;
    return result;
}

int js_archive_usage(struct js_archive *archive, const char *const *filter, const char *by,
                     struct js_usage **usage, struct js_error *error)
{
    if (archive->service)
        return service_usage(archive, filter, by, usage, error);
    struct question question = {archive, .order.column = -1};
    struct js_usage *made = NULL;
    int result = parse_keys(&question, by, error);
    if (!result)
        result = parse_filter(&question, filter, error);
    if (!result && !(made = calloc(1, sizeof *made)))
        result = error_no_memory(error);
    const struct period *period = &question.filter.period;
    int64_t since = period->since / NS_PER_SECOND, until = period->until / NS_PER_SECOND + 1;
    question.split = (struct usage_split){made, question.keys, question.filter.is_clipped,
                                          .period = {(double)since, (double)until},
                                          &question.filter.sets[FILTER_HOST]};
    tzset();
    summary_queue_flush(archive);
    if (!result)
        result = index_use(archive, false, false, answer, &question, NULL, error);
    if (!result && !usage_sort(made, question.keys, question.order))
        result = error_no_memory(error);
    if (!result)
        made->info = (struct js_usage_info){question.keys[0].name, question.keys[1].name,
                                            question.filter.is_clipped, made->sums.count};
    if (!result && question.filter.limit < made->sums.count)
        made->sums.count = question.filter.limit;
    if (result < 0)
        js_usage_free(made);
    else
        *usage = made;
    filter_free(&question.filter);
    usage_split_free(&question.split);
    host_shares_free(&question.shares);
    return result;
}
