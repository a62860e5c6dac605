/* Every node as it is now. All comes from the index, but for the load of nodes with no job. */
#include <math.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "base/text.h"
#include "reader/api/find.h"
#include "reader/api/nodes.h"
#include "reader/api/service.h"
#include "reader/index/refresh.h"
#include "reader/index/summaries.h"

enum {
    FEW_RUNS = 1000, /* that are summarized without a second thought */
    MOST_NODES_READ = 200
};

struct question {
    struct js_archive *archive;
    struct filter filter;
    bool compares;
    struct js_nodes *nodes;
    int64_t as_of;
};

static void clear(struct js_nodes *nodes)
{
    for (size_t i = 0; i < nodes->list.count; i++)
        js_run_unref(nodes->list.items[i].whole);
    free(nodes->list.items);
    survey_free(&nodes->survey);
    problems_free(&nodes->problems);
    *nodes = (struct js_nodes){0};
}

/* Now, unless no node's samples are coming; then the time of the newest, or of the last run. */
static int64_t find_present(struct index *index, struct problems *problems)
{
    const struct known_nodes *nodes = nodes_known(index);
    int64_t newest = 0;
    for (size_t i = 0; nodes && i < nodes->list.count; i++) {
        const struct known_node *node = &nodes->list.items[i];
        /* A clock that is far ahead says nothing of the other nodes. */
        if (llabs(index->now - node->last_sample) <= node_patience(node->interval))
            return index->now;
        if (node->last_sample > newest && node->last_sample < index->now)
            newest = node->last_sample;
    }
    if (newest) {
        problems_add(problems, JS_PROBLEM_ODD, index->archive->path, "",
                     "its newest sample is %s old, so nodes are shown as they were then",
                     spell_duration(index->now - newest).text);
        return newest;
    }
    for (size_t i = 0; i < index->manifest.layers.count; i++) {
        const struct layer *layer = index->manifest.layers.items[i];
        newest = layer->n_runs && layer->times.until > newest ? layer->times.until : newest;
    }
    return newest && newest < index->now ? newest : index->now;
}

/* Where a timer summarizes the runs, the latest few are left to it. */
static void summarize_ended(struct index *index, struct period period, struct problems *problems)
{
    struct picks lacking = {0}, others = {0};
    picks_find_sampled(index, period, "hosts AND running_until <= :now AND " LACKS_FIGURES,
                       &lacking);
    if (lacking.list.count > FEW_RUNS && index_is_fresh(index))
        picks_find_sampled(index, period, "hosts AND running_until <= :now AND " HAS_FIGURES,
                           &others);
    if (lacking.list.count >= others.list.count)
        index_summarize(index, &lacking, false, problems);
    picks_free(&lacking);
    picks_free(&others);
}

static const char *keep(struct index *index, struct js_nodes *nodes, const char *text)
{
    const char *copy = text ? arena_strdup(&nodes->survey.shares.memory, text) : NULL;
    index_note_memory(index, copy || !text);
    return copy;
}

/* One for each host of the survey, in its order. */
static void add_nodes(struct index *index, const struct question *question)
{
    struct js_nodes *nodes = question->nodes;
    const struct names *hosts = &nodes->survey.shares.hosts;
    const struct known_nodes *all = nodes_known(index);
    for (size_t i = 0; all && i < hosts->list.count; i++) {
        const struct known_node *known =
            i < all->list.count ? &all->list.items[i] : &(struct known_node){0};
        struct js_node node = {.host = hosts->list.items[i],
                               .cluster = keep(index, nodes, known->cluster),
                               .cpu_model = keep(index, nodes, known->cpu_model),
                               .last_sample = known->last_sample,
                               .as_of = question->as_of,
                               .silent = question->as_of - known->last_sample >
                                         node_patience(known->interval),
                               .jobs = "",
                               .gpu_usage = NAN,
                               .cpus = known->latest.cpus ? (double)known->latest.cpus : NAN};
        int64_t interval = known->interval ? known->interval : USUAL_INTERVAL;
        struct period latest = {node.last_sample - interval * 5 / 2, node.last_sample + 1};
        index_note_memory(index,
                          ARRAY_PUSH(nodes->list, (struct node){node, .is_listed = node.last_sample,
                                                                .latest = latest}));
    }
}

struct running_share {
    const struct share *share;
    const char *job;
};

static int by_host_and_job(const void *left, const void *right)
{
    const struct running_share *a = left, *b = right;
    return a->share->host != b->share->host ? ORDER(a->share->host, b->share->host)
                                            : strverscmp(a->job, b->job);
}

static void add_jobs(struct index *index, struct js_nodes *nodes, const struct running_share *all,
                     size_t count)
{
    struct js_node *node = &nodes->list.items[all->share->host].public;
    sqlite3_str *jobs = sqlite3_str_new(NULL);
    size_t n_measured = 0;
    for (size_t i = 0; i < count; i++) {
        const float *figures = all[i].share->figures;
        sqlite3_str_appendf(jobs, "%s%s", i ? "," : "", all[i].job);
        node->allocated_cpus += figures[SHARE_HELD];
        /* A job that has only just begun has no figures, and has used next to nothing. */
        n_measured += !isnan(figures[SHARE_BUSY_NOW]);
        node->load += fmax(figures[SHARE_BUSY_NOW], 0);
        node->memory_used += fmax(figures[SHARE_MEMORY], 0);
        node->gpu_usage = fmax(node->gpu_usage, figures[SHARE_GPU_USAGE]);
    }
    node->load = n_measured ? node->load : NAN;
    node->memory_used = node->memory_used > 0 ? round(node->memory_used) : NAN;
    node->n_jobs = count;
    if (index_note_sql(index, sqlite3_str_errcode(jobs)))
        node->jobs = keep(index, nodes, sqlite3_str_value(jobs));
    sqlite3_free(sqlite3_str_finish(jobs));
}

static void add_running(struct index *index, const struct question *question)
{
    struct js_nodes *nodes = question->nodes;
    const struct shares *shares = &nodes->survey.shares;
    ARRAY(struct running_share) running = {0};
    for (size_t i = 0; i < shares->list.count && index_is_good(index); i++) {
        const struct share *share = &shares->list.items[i];
        const struct shared_run *run = &shares->runs.items[share->run];
        struct node *node = &nodes->list.items[share->host];
        node->is_listed = true;
        node->public.cluster = node->public.cluster ? node->public.cluster : run->cluster;
        if (run->period.until > node->latest.since)
            node->latest.since = run->period.until;
        if (run->running_until > question->as_of)
            index_note_memory(index, ARRAY_PUSH(running, (struct running_share){share, run->job}));
    }
    ARRAY_SORT(running, by_host_and_job);
    for (size_t first = 0, end = 0; first < running.count; first = end) {
        while (end < running.count &&
               running.items[end].share->host == running.items[first].share->host)
            end++;
        add_jobs(index, nodes, running.items + first, end - first);
    }
    free(running.items);
}

static void add_slowness(struct js_nodes *nodes)
{
    for (size_t i = 0; i < nodes->survey.slow.count; i++) {
        const struct slow_node *slow = &nodes->survey.slow.items[i];
        struct node *node = &nodes->list.items[slow->host];
        if (!node->n_slow || slow->evidence.since < node->public.slow_since)
            node->public.slow_since = slow->evidence.since;
        node->slow = node->n_slow++ ? node->slow : slow;
        node->public.slow = true;
    }
}

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const struct node *)left)->public.host,
                      ((const struct node *)right)->public.host);
}

static void keep_chosen(const struct question *question)
{
    struct js_nodes *nodes = question->nodes;
    const struct names *wanted = &question->filter.sets[FILTER_HOST];
    size_t n_kept = 0;
    for (size_t i = 0; i < nodes->list.count; i++) {
        struct js_node *node = &nodes->list.items[i].public;
        node->cluster = node->cluster ? node->cluster : question->archive->cluster;
        if (node->silent || !node->n_jobs)
            node->load = node->memory_used = node->gpu_usage = NAN;
        if (node->silent && !node->n_jobs)
            node->allocated_cpus = NAN;
        if (nodes->list.items[i].is_listed &&
            view_shows(&question->archive->view, node->cluster, NULL, NULL) &&
            (!wanted->list.count || names_find(wanted, node->host) >= 0))
            nodes->list.items[n_kept++] = nodes->list.items[i];
    }
    nodes->list.count = n_kept;
    ARRAY_SORT(nodes->list, by_name);
}

/* Only its samples tell whether something else runs on a node that has no job. */
static void open_jobless(struct index *index, const struct question *question)
{
    size_t n_opened = 0;
    for (size_t i = 0;
         i < question->nodes->list.count && n_opened < MOST_NODES_READ && index_is_good(index);
         i++) {
        struct node *node = &question->nodes->list.items[i];
        if (node->public.silent || node->public.n_jobs ||
            node->latest.since >= node->public.last_sample)
            continue;
        node->whole = host_open_briefly(index, question->archive, node->public.host, node->latest);
        n_opened++;
    }
}

static void answer(struct index *index, void *context)
{
    struct question *question = context;
    struct js_nodes *nodes = question->nodes;
    const struct view *view = &question->archive->view;
    struct filter recent = {.now = question->filter.now,
                            .period = question->filter.period,
                            .hides_ended = !question->compares};
    if (!recent.period.since && recent.period.until == INT64_MAX)
        recent.period.since = survey_usual_period(index, index->now).since;
    clear(nodes);
    index_refresh_for(index, &recent, view, &nodes->problems);
    question->as_of = find_present(index, &nodes->problems);
    /* A node whose file cannot be read would seem silent, or be missing. */
    if (question->as_of < index->now - 2 * NS_PER_DAY)
        index_add_file_problems(index, (struct period){question->as_of, question->as_of + 1},
                                &nodes->problems);

    struct period present = {question->as_of - node_patience(0), INT64_MAX},
                  period = question->filter.period;
    if (!period.since)
        period.since = survey_usual_period(index, period.until < question->as_of ? period.until
                                                                                 : question->as_of)
                           .since;
    recent = (struct filter){.now = recent.now,
                             .period = ALL_TIME,
                             .hides_ended = true,
                             .wants_summaries = true,
                             .wants_recent = true};
    picks_summarize_all(index, &recent, view, &nodes->problems);
    if (question->as_of < index->now)
        summarize_ended(index, present, &nodes->problems);
    if (question->compares) {
        summarize_ended(index, period, &nodes->problems);
        survey_make(index, view, period, true, &nodes->survey);
    }
    /* The running jobs are among those, unless the period leaves them out. */
    if (!question->compares || period.since > present.since || period.until < question->as_of) {
        struct shares *shares = &nodes->survey.shares;
        for (size_t i = 0; i < shares->runs.count; i++)
            shares->runs.items[i].running_until = 0;
        survey_make(index, view, present, false, &nodes->survey);
    }
    add_nodes(index, question);
    add_running(index, question);
    if (!index_note_memory(index, !nodes->problems.out_of_memory))
        return;
    add_slowness(nodes);
    keep_chosen(question);
    open_jobless(index, question);
}

static double metric_of(const struct js_archive *archive, const struct js_summary *summary,
                        const char *name)
{
    const struct js_metric *metric =
        js_summary_metric(summary, (size_t)js_archive_find_metric(archive, name, NULL));
    return metric ? metric->value : NAN;
}

/* A node whose samples cannot be read has an unknown load. */
static int read_jobless(const struct question *question, struct js_error *error)
{
    struct problems *problems = &question->nodes->problems;
    for (size_t i = 0; i < question->nodes->list.count; i++) {
        struct js_error cause;
        struct node *node = &question->nodes->list.items[i];
        struct js_summary *summary = NULL;
        int result = node->whole ? js_run_summarize(node->whole, &summary, &cause) : 0;
        if (result == -ENOMEM || result == -EREMOTEIO || result == -ETIME)
            return error_set(error, -result, "%s", cause.message);
        if (result < 0)
            problems_add(problems, JS_PROBLEM_UNREADABLE, node->public.host, "", "%s",
                         cause.message);
        for (size_t j = 0; summary && js_summary_problem(summary, j); j++)
            if (js_summary_problem(summary, j)->loses_data)
                problems_add_all(problems, js_summary_problem(summary, j), 1);
        if (summary) {
            node->public.load = metric_of(question->archive, summary, "cores_used");
            node->public.memory_used = metric_of(question->archive, summary, "memory_peak");
        }
        node->public.cpu_usage = node->public.load / node->public.cpus;
        js_summary_free(summary);
        js_run_unref(node->whole);
        node->whole = NULL;
    }
    return problems->out_of_memory ? error_no_memory(error) : 0;
}

static int read_options(struct question *question, const char *const *options,
                        struct js_error *error)
{
    ARRAY(const char *) pairs = {0};
    int result = 0;
    for (; !result && options && options[0]; options += 2) {
        const char *name = options[0], *value = options[1];
        if (!value)
            result = error_set(error, EINVAL, "the option '%s' has no value", name);
        else if (text_equal(name, "compare"))
            result = (question->compares = text_equal(value, "yes")) || text_equal(value, "no")
                         ? 0
                         : error_set(error, EINVAL, "compare '%s': it must be yes or no", value);
        else if (!catalog_matches("since until host", name))
            result = error_set(error, EINVAL, "nodes have no option '%s'", name);
        else if (!ARRAY_PUSH(pairs, name) || !ARRAY_PUSH(pairs, value))
            result = error_no_memory(error);
    }
    if (!result)
        result = ARRAY_PUSH(pairs, NULL)
                     ? filter_parse(question->archive, pairs.items, &question->filter, error)
                     : error_no_memory(error);
    free(pairs.items);
    return result;
}

int js_archive_nodes(struct js_archive *archive, const char *const *options,
                     struct js_nodes **nodes, struct js_error *error)
{
    if (archive->service)
        return service_nodes(archive, options, nodes, error);
    struct question question = {archive, .compares = true};
    int result = archive_require_whole(archive, "the list of nodes", error);
    if (!result)
        result = read_options(&question, options, error);
    if (!result) {
        summary_queue_flush(archive);
        result = (question.nodes = calloc(1, sizeof *question.nodes))
                     ? index_use(archive, false, false, answer, &question, NULL, error)
                     : error_no_memory(error);
    }
    if (!result)
        result = read_jobless(&question, error);
    if (result)
        js_nodes_free(question.nodes);
    else
        *nodes = question.nodes;
    filter_free(&question.filter);
    return result;
}

const struct js_node *js_nodes_node(const struct js_nodes *nodes, size_t index)
{
    return index < nodes->list.count ? &nodes->list.items[index].public : NULL;
}

const struct js_node_evidence *js_node_evidence(const struct js_node *node, size_t index)
{
    const struct node *whole = (const struct node *)node;
    return index < whole->n_slow ? &whole->slow[index].evidence : NULL;
}

const struct js_problem *js_nodes_problem(const struct js_nodes *nodes, size_t index)
{
    return problems_get(&nodes->problems, index);
}

void js_nodes_free(struct js_nodes *nodes)
{
    if (nodes)
        clear(nodes);
    free(nodes);
}
