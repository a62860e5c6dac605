/* A run beside the same user's earlier runs of that name and size. docs/nodes.md gives the method.
 * The verdict takes one query; only a run that was slower has its summaries opened. */
#include <math.h>
#include <stdlib.h>

#include "base/median.h"
#include "base/quantity.h"
#include "base/text.h"
#include "reader/api/nodes.h"
#include "reader/api/service.h"
#include "reader/index/jobs.h"
#include "reader/index/slow_days.h"
#include "reader/metrics/holdings.h"
#include "reader/runs/task_id.h"

#define MOST_SPREAD 0.2 /* of the logarithms of the earlier times */
#define LEAST_RATIO 1.2
#define LEAST_SIGMAS 4
#define LEAST_SECONDS_MORE 5

enum {
    FEWEST_EARLIER = 5,
    MOST_EARLIER = 20,
    FEWEST_OPENED = 3,
    MOST_OPENED = 7,
    MOST_METRICS_NAMED = 4,
    LONGEST_DAYS = 384,
    MOST_RUNS = 1000000
};

struct earlier_run {
    const char *job;
    size_t number;
    int64_t time;
    double elapsed;
    bool has_figures;
};

struct question {
    struct js_run *run;
    struct js_comparison *made;
    ARRAY(struct earlier_run) earlier; /* the latest first */
    struct js_run *opened[MOST_OPENED];
    struct js_summary *summaries[MOST_OPENED];
    size_t n_opened;
};

static bool add_difference(struct js_comparison *made, struct js_difference difference)
{
    return difference.message && ARRAY_PUSH(made->differences, difference);
}

/* ---- The verdict ---- */

static void add_same(struct query *query, const char *column, double value)
{
    if (isnan(value))
        sqlite3_str_appendf(query->sql, " AND %s ISNULL", column);
    else
        sqlite3_str_appendf(query->sql, " AND %s = %.0f", column, value);
}

/* An array's tasks often differ by design, so a task is held to those of its own number. */
static void write_query(struct query *query, const struct js_run *run)
{
    sqlite3_str_appendf(query->sql, "job, number, time, %s AS took, " HAS_FIGURES,
                        field_sql(FIELD_ELAPSED));
    query_add_from(query);
    sqlite3_str_appendf(query->sql,
                        " AND user = %Q AND name = %Q AND %s IS %Q AND time + length <= %lld"
                        " AND time < %lld AND took > 0 AND " HAS_SUCCEEDED,
                        js_run_fact(run, "user"), js_run_fact(run, "name"),
                        field_sql(FIELD_CLUSTER), run->info.cluster, (long long)run->info.end,
                        (long long)run->info.start);
    if (task_id_parse(run->info.job).array)
        sqlite3_str_appendf(query->sql, " AND substr(job, length(array_id) + 1) = %Q",
                            run->info.job + strspn(run->info.job, "0123456789"));
    else
        query_add(query, " AND array_id ISNULL");
    double nodes = job_number(run, "nodes");
    add_same(query, field_sql(FIELD_NODES),
             isnan(nodes) && run->info.n_hosts ? (double)run->info.n_hosts : nodes);
    add_same(query, "cores", job_number(run, "cores"));
    add_same(query, "ifnull(gpu_count, 0)", fmax(job_number(run, "gpu_count"), 0));
    sqlite3_str_appendf(query->sql, " ORDER BY time DESC LIMIT %d", MOST_EARLIER);
}

static int latest_first(const void *left, const void *right)
{
    const struct earlier_run *a = left, *b = right;
    return a->time != b->time ? ORDER(b->time, a->time) : strcmp(a->job, b->job);
}

static void find_earlier(struct index *index, struct question *question)
{
    const struct js_run *run = question->run;
    struct filter filter = {
        .now = index->now + NS_PER_SECOND,
        .period = query_recent_period(index, run->info.start, LONGEST_DAYS, MOST_RUNS)};
    struct query query = {.index = index, .filter = &filter, .view = &run->archive->view};
    question->earlier.count = 0;
    for (size_t i = index->manifest.layers.count; i-- > 0;) {
        struct layer *layer = index->manifest.layers.items[i];
        if (question->earlier.count == MOST_EARLIER)
            filter.period.since = question->earlier.items[MOST_EARLIER - 1].time;
        if (!query_start(&query, layer))
            continue;
        write_query(&query, run);
        sqlite3_stmt *row = query_prepare(&query, layer);
        while (index_step(index, row)) {
            const char *job = index_text(index, row, 0);
            struct earlier_run one = {job ? arena_strdup(&question->made->text, job) : NULL,
                                      (size_t)sqlite3_column_int64(row, 1),
                                      sqlite3_column_int64(row, 2), sqlite3_column_double(row, 3),
                                      sqlite3_column_int(row, 4)};
            index_note_memory(index, one.job && ARRAY_PUSH(question->earlier, one));
        }
        sqlite3_finalize(row);
        index_release_layer(layer);
        ARRAY_SORT(question->earlier, latest_first);
        if (question->earlier.count > MOST_EARLIER)
            question->earlier.count = MOST_EARLIER;
    }
}

/* False if memory ran out. */
static bool judge(const struct question *question)
{
    struct js_comparison_info *info = &question->made->info;
    size_t count = info->n_earlier = question->earlier.count;
    double times[MOST_EARLIER], distances[MOST_EARLIER];
    if (count < FEWEST_EARLIER)
        return true;
    for (size_t i = 0; i < count; i++)
        times[i] = question->earlier.items[i].elapsed;
    info->usual = median_of(times, count);
    for (size_t i = 0; i < count; i++)
        distances[i] = fabs(log(times[i] / info->usual));
    double spread = SIGMAS_PER_MAD * median_of(distances, count);
    /* One slow run among many does not make the next one usual. */
    double longest = times[count - 1 - (count >= 2 * FEWEST_EARLIER)];
    /* A few runs may agree by chance, so their spread is trusted less. */
    double sigmas = LEAST_SIGMAS * (1 + FEWEST_EARLIER / (double)count);
    info->slower = spread <= MOST_SPREAD && info->elapsed > longest * LEAST_RATIO &&
                   info->elapsed > info->usual * exp(sigmas * spread) &&
                   info->elapsed > info->usual + LEAST_SECONDS_MORE;
    if (info->slower)
        info->message = arena_printf(
            &question->made->text,
            "It %s %s, which is %.1f times the usual %s of this user's %zu earlier runs of that "
            "name and size.",
            question->run->info.running ? "has already run for" : "took",
            spell_duration(llround(info->elapsed) * NS_PER_SECOND).text,
            info->elapsed / info->usual, spell_duration(llround(info->usual) * NS_PER_SECOND).text,
            count);
    return info->message;
}

/* ---- What differs: nodes ---- */

static const char *model_of(struct index *index, const struct span *span)
{
    const struct known_node *node = nodes_find(index, short_name(span->info.full_name).text);
    return node ? node->cpu_model : NULL;
}

static void compare_nodes(struct index *index, const struct question *question)
{
    const struct js_run *run = question->run;
    struct js_comparison *made = question->made;
    struct names hosts = {0}, models = {0};
    for (size_t i = 0; i < question->n_opened; i++) {
        for (size_t j = 0; j < question->opened[i]->info.n_hosts; j++) {
            const struct span *span = &question->opened[i]->spans[j];
            const char *model = model_of(index, span);
            index_note_memory(index, names_add(&hosts, span->info.name) >= 0 &&
                                         names_add(&models, model ? model : "") >= 0);
        }
    }
    const char *message = NULL;
    bool differs = false;
    for (size_t i = 0; models.list.count && i < run->info.n_hosts; i++) {
        const char *name = run->spans[i].info.name, *model = model_of(index, &run->spans[i]);
        bool has_new_model = model && names_find(&models, model) < 0 && names_find(&models, "") < 0;
        if (has_new_model) {
            differs = true;
            message = arena_printf(&made->text, "%s has another kind of CPU: %s, and not %s.", name,
                                   model, models.list.items[0]);
            break;
        }
        /* Other nodes are news only if the runs have kept to the same ones. */
        if (!differs && hosts.list.count <= run->info.n_hosts && names_find(&hosts, name) < 0) {
            differs = true;
            message = arena_printf(&made->text, "It ran on %s, which the last %zu runs did not.",
                                   name, question->n_opened);
        }
    }
    if (differs)
        index_note_memory(
            index, add_difference(made, (struct js_difference){"nodes", "", NAN, NAN, message}));
    names_free(&hosts);
    names_free(&models);
}

static bool name_slow_node(void *context, const char *host, double ratio, const char *evidence)
{
    const struct question *question = context;
    struct js_comparison *made = question->made;
    return !run_span(question->run->spans, question->run->info.n_hosts, host) ||
           add_difference(made,
                          (struct js_difference){
                              "slow_node", "ratio", ratio, 1,
                              arena_printf(&made->text, "%s was a slow node. %s", host, evidence)});
}

static void close_earlier(struct question *question)
{
    for (; question->n_opened; question->n_opened--) {
        js_summary_free(question->summaries[question->n_opened - 1]);
        js_run_unref(question->opened[question->n_opened - 1]);
    }
}

/* Those that have no summary yet cost as much as the run itself, so few of them are taken. */
static void open_earlier(struct index *index, struct question *question)
{
    for (size_t i = 0, count = question->earlier.count; i < 2 * count; i++) {
        const struct earlier_run *one = &question->earlier.items[i < count ? i : i - count];
        struct js_run **run = &question->opened[question->n_opened];
        if (one->has_figures == (i < count) &&
            question->n_opened < (i < count ? MOST_OPENED : FEWEST_OPENED) &&
            job_open_run(index, question->run->archive, one->job, one->number, run) == 0)
            question->n_opened++;
    }
}

static void answer(struct index *index, void *context)
{
    struct question *question = context;
    struct js_comparison *made = question->made;
    close_earlier(question);
    made->differences.count = 0;
    made->info =
        (struct js_comparison_info){.elapsed = made->info.elapsed, .usual = NAN, .message = ""};
    find_earlier(index, question);
    if (!index_is_good(index) || !index_note_memory(index, judge(question)) || !made->info.slower)
        return;
    open_earlier(index, question);
    /* That rests on all users' jobs, so a viewer is not told. */
    const struct js_run *run = question->run;
    if (!run->archive->view.user && run->info.n_hosts)
        slow_days_find(index, &run->archive->view, run->info.end, name_slow_node, question);
    compare_nodes(index, question);
}

/* ---- What differs: figures ---- */

static bool compare_sharing(const struct question *question, const struct js_summary *own)
{
    double counts[MOST_OPENED], shared = (double)js_summary_quality(own)->n_shared_hosts;
    size_t count = 0;
    for (size_t i = 0; i < question->n_opened; i++)
        if (question->summaries[i] && question->opened[i]->info.n_hosts)
            counts[count++] = (double)js_summary_quality(question->summaries[i])->n_shared_hosts;
    double usual = median_of(counts, count);
    return !(usual == 0 && shared > 0) ||
           add_difference(question->made,
                          (struct js_difference){
                              "shared_hosts", "", shared, usual,
                              "It shared a node with other jobs, which it does not usually do."});
}

/* Smaller differences are noise, or cannot have cost much time. 0 for what is not compared: totals
 * and sums that only repeat the time or another metric. */
static double least_difference(const struct js_metric_definition *metric, double usual)
{
    static const struct {
        const char *unit;
        double amount, share;
    } floors[] = {{"ratio", 0.1, 0},  {"Hz", 0, 0.05}, {"B/s", 5e6, 0.2},
                  {"ops/s", 50, 0.2}, {"B", 1e8, 0.2}, {"", 0.2, 0.2}};
    if (text_equal(metric->unit, "J") || text_equal(metric->unit, "W") ||
        (metric->minor && !text_equal(metric->unit, "Hz") && !strstr(metric->name, "throttl") &&
         !strstr(metric->name, "imbalance")))
        return 0;
    for (size_t i = 0; i < COUNT_OF(floors); i++)
        if (text_equal(metric->unit, floors[i].unit))
            return fmax(floors[i].amount, floors[i].share * usual);
    return 0.15 * usual;
}

static double size_of(const struct js_difference *difference)
{
    return fabs(difference->value - difference->usual) /
           (fabs(difference->value) + fabs(difference->usual));
}

static int largest_first(const void *left, const void *right)
{
    const struct js_difference *a = left, *b = right;
    return size_of(a) != size_of(b) ? ORDER(size_of(b), size_of(a)) : strcmp(a->name, b->name);
}

/* The names are copied, since the comparison may outlast the archive. */
static bool compare_metric(const struct question *question, const struct js_metric *metric,
                           size_t index)
{
    const struct js_metric_definition *definition = metric->definition;
    struct arena *text = &question->made->text;
    double values[MOST_OPENED], value = metric->value;
    size_t count = 0;
    for (size_t i = 0; i < question->n_opened; i++)
        if (question->summaries[i])
            count +=
                !isnan(values[count] = js_summary_metric(question->summaries[i], index)->value);
    double usual = median_of(values, count), least = least_difference(definition, usual);
    if (count < FEWEST_OPENED || !(least > 0) || !(fabs(value - usual) > least) ||
        (value >= values[0] && value <= values[count - 1]))
        return true;
    struct js_difference found = {arena_strdup(text, definition->name),
                                  arena_strdup(text, definition->unit), value, usual,
                                  arena_printf(text, "%s: %s, and usually %s.", definition->label,
                                               spell_quantity(value, definition->unit).text,
                                               spell_quantity(usual, definition->unit).text)};
    return found.name && found.unit && add_difference(question->made, found);
}

/* A run that cannot be read is left out. */
static int summarize(struct js_run *run, struct js_summary **summary, struct js_error *error)
{
    int result = js_run_summarize_briefly(run, summary, error);
    return result == -ENOMEM || result == -EREMOTEIO ? result : 0;
}

static int compare_figures(struct question *question, struct js_error *error)
{
    struct js_comparison *made = question->made;
    struct js_summary *own = NULL;
    int result = question->run->info.n_hosts ? summarize(question->run, &own, error) : 0;
    for (size_t i = 0; own && !result && i < question->n_opened; i++)
        result = summarize(question->opened[i], &question->summaries[i], error);
    bool good = !own || result < 0 || compare_sharing(question, own);
    size_t first = made->differences.count;
    for (size_t i = 0; good && own && !result && js_summary_metric(own, i); i++)
        good = compare_metric(question, js_summary_metric(own, i), i);
    if (made->differences.count > first)
        array_sort(made->differences.items + first, made->differences.count - first,
                   sizeof *made->differences.items, largest_first);
    if (made->differences.count > first + MOST_METRICS_NAMED)
        made->differences.count = first + MOST_METRICS_NAMED;
    js_summary_free(own);
    return good ? result : error_no_memory(error);
}

int js_run_compare(struct js_run *run, struct js_comparison **comparison, struct js_error *error)
{
    if (run->archive->service)
        return service_compare(run, comparison, error);
    struct question question = {run, .made = calloc(1, sizeof *question.made)};
    if (!question.made)
        return error_no_memory(error);
    struct js_comparison_info *info = &question.made->info;
    *info =
        (struct js_comparison_info){.elapsed = run->info.start ? job_facts_read(run).elapsed : NAN,
                                    .usual = NAN,
                                    .message = ""};
    int result = run->info.subject == JS_SUBJECT_JOB && run->info.start &&
                         js_run_fact(run, "user") && js_run_fact(run, "name")
                     ? index_use(run->archive, false, false, answer, &question, NULL, error)
                     : 0;
    if (!result && info->slower)
        result = compare_figures(&question, error);
    close_earlier(&question);
    free(question.earlier.items);
    if (result < 0)
        js_comparison_free(question.made);
    else
        *comparison = question.made;
    return result;
}

const struct js_comparison_info *js_comparison_get_info(const struct js_comparison *comparison)
{
    return &comparison->info;
}

const struct js_difference *js_comparison_difference(const struct js_comparison *comparison,
                                                     size_t index)
{
    return index < comparison->differences.count ? &comparison->differences.items[index] : NULL;
}

void js_comparison_free(struct js_comparison *comparison)
{
    if (!comparison)
        return;
    free(comparison->differences.items);
    arena_free(&comparison->text);
    free(comparison);
}
