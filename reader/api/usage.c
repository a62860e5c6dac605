/* Adding up runs. SQL gives their terms; its GROUP BY would sort them all, at twice the cost. */
#include <stdlib.h>

#include "base/text.h"
#include "reader/index/refresh.h"
#include "reader/index/rows.h"
#include "reader/index/summaries.h"

struct js_usage {
    struct names names;
    ARRAY(struct js_usage_row) rows; /* in the same order, until all are added */
    struct problems problems;
};

struct question {
    struct js_archive *archive;
    struct filter filter;
    int by, cpu_usage; /* fields */
    struct js_usage *usage;
    size_t n_pruned, n_lacking;
};

enum column {
    SUM_NAME,
    SUM_LACKS_FIGURES,
    SUM_IS_PRUNED,
    SUM_FINDINGS,
    SUM_WASTE,
    SUM_SECONDS,
    SUM_CORES,
    SUM_SAMPLED_CORES,
    SUM_LACKS_TIME,
    SUM_RESIZED_SECONDS,
    SUM_GPU_SECONDS,
    SUM_CPU_USAGE
};

/* Accounting may have no times, or none yet. A job that never started has rightly none. */
#define LACKS_TIME                                                                                 \
    "CASE WHEN hosts OR elapsed NOTNULL THEN 0 WHEN has_start THEN state IS 'RUNNING' AND length " \
    "<= 0 "                                                                                        \
    "ELSE ifnull(state, '') NOT IN ('PENDING', 'CANCELLED') END"
#define SECONDS "coalesce(nullif(seconds, 0), elapsed, 0)"

/* Old figures count too, but then the runs are summarized and all is added anew. */
static void write_terms(struct query *query, const struct question *question)
{
    int column = question->cpu_usage < 0
                     ? -1
                     : rows_metric_column(query->index, (size_t)question->cpu_usage);
    sqlite3_str_appendf(query->sql,
                        "%s, " LACKS_FIGURES ", pruned, findings, waste, " SECONDS
                        ", ifnull(cores, sampled_cores), sampled_cores, " LACKS_TIME
                        ", cpu_seconds, CASE WHEN gpu_count OR gpu_seconds THEN "
                        "ifnull(gpu_seconds, gpu_count * " SECONDS ") END, ",
                        field_sql((enum field)question->by));
    if (column >= 0 && (size_t)column < query->layer->n_metrics)
        sqlite3_str_appendf(query->sql, "m%d", column);
    else
        query_add(query, "NULL");
    query_add_from(query);
    query_add(query, " AND ");
    query_add_where(query);
}

static void add_run(struct index *index, struct question *question, sqlite3_stmt *run)
{
    struct js_usage *usage = question->usage;
    const char *name = index_text(index, run, SUM_NAME);
    ssize_t number = names_add(&usage->names, name ? name : "");
    if (!index_note_memory(index,
                           number >= 0 && ((size_t)number < usage->rows.count ||
                                           ARRAY_PUSH(usage->rows, (struct js_usage_row){0}))))
        return;
    struct js_usage_row *row = &usage->rows.items[number];
    double hours = sqlite3_column_double(run, SUM_SECONDS) / 3600,
           cores = sqlite3_column_double(run, SUM_CORES),
           resized = sqlite3_column_double(run, SUM_RESIZED_SECONDS) / 3600;
    bool lacks_figures = sqlite3_column_int(run, SUM_LACKS_FIGURES);
    row->name = name && *name ? usage->names.list.items[number] : NULL;
    row->n_runs++;
    row->n_failed += lacks_figures;
    row->n_flagged += sqlite3_column_int(run, SUM_FINDINGS) > 0;
    row->n_uncounted += hours > 0 ? cores == 0 : sqlite3_column_int(run, SUM_LACKS_TIME) != 0;
    row->core_hours += resized > 0 ? resized : cores * hours;
    row->gpu_hours += sqlite3_column_double(run, SUM_GPU_SECONDS) / 3600;
    row->wasted_core_hours += sqlite3_column_double(run, SUM_WASTE);
    if (sqlite3_column_type(run, SUM_CPU_USAGE) != SQLITE_NULL) {
        double measured = sqlite3_column_double(run, SUM_SAMPLED_CORES) * hours;
        measured = resized > 0 && resized < measured ? resized : measured;
        row->measured_core_hours += measured;
        row->used_core_hours += measured * sqlite3_column_double(run, SUM_CPU_USAGE);
    }
    question->n_lacking += lacks_figures;
    question->n_pruned += sqlite3_column_int(run, SUM_IS_PRUNED) != 0;
}

/* With `stops`, only until it meets a run that lacks figures. */
static void add_up(struct index *index, struct question *question, bool stops)
{
    struct query query = {
        .index = index, .filter = &question->filter, .view = &question->archive->view};
    names_free(&question->usage->names);
    question->usage->names = (struct names){0};
    question->usage->rows.count = question->n_pruned = question->n_lacking = 0;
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

static void answer(struct index *index, void *context)
{
    struct question *question = context;
    struct problems *problems = &question->usage->problems;
    problems_free(problems);
    *problems = (struct problems){0};
    index_refresh_for(index, &question->filter, &question->archive->view, problems);
    if (!question->filter.where_needs_summary)
        add_up(index, question, true);
    if (question->filter.where_needs_summary || question->n_lacking) {
        picks_summarize_all(index, &question->filter, &question->archive->view, problems);
        add_up(index, question, false);
    }
    problems_tell_of_pruned(problems, question->n_pruned);
    index_note_memory(index, !problems->out_of_memory);
}

static int largest_first(const void *left, const void *right)
{
    const struct js_usage_row *a = left, *b = right;
    return a->core_hours != b->core_hours ? ORDER(b->core_hours, a->core_hours)
                                          : strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

int js_archive_usage(struct js_archive *archive, const char *const *filter, const char *by,
                     struct js_usage **usage, struct js_error *error)
{
    struct question question = {archive, .by = field_find(archive, by, NULL),
                                .cpu_usage = js_archive_find_metric(archive, "cpu_usage", NULL)};
    if (question.by <= FIELD_JOB || question.by == FIELD_HOST || question.by >= FIELD_RUN)
        return error_set(
            error, EINVAL,
            "runs cannot be added up by '%s'; give user, account, partition, program or cluster",
            by);
    int result = filter_parse(archive, filter, &question.filter, error);
    if (!result && (question.filter.limit != SIZE_MAX || question.filter.sort.count))
        result = error_set(error, EINVAL, "sums have no order or limit");
    question.filter.wants_summaries = true;
    question.filter.wants_recent = false;
    summary_queue_flush(archive);
    if (!result)
        result = (question.usage = calloc(1, sizeof *question.usage))
                     ? index_use(archive, false, false, answer, &question, NULL, error)
                     : error_no_memory(error);
    filter_free(&question.filter);
    if (result < 0) {
        js_usage_free(question.usage);
        return result;
    }
    ARRAY_SORT(question.usage->rows, largest_first);
    *usage = question.usage;
    return 0;
}

const struct js_usage_row *js_usage_row(const struct js_usage *usage, size_t index)
{
    return index < usage->rows.count ? &usage->rows.items[index] : NULL;
}

const struct js_problem *js_usage_problem(const struct js_usage *usage, size_t index)
{
    return problems_get(&usage->problems, index);
}

void js_usage_free(struct js_usage *usage)
{
    if (!usage)
        return;
    names_free(&usage->names);
    free(usage->rows.items);
    problems_free(&usage->problems);
    free(usage);
}
