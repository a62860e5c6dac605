#include "reader/index/rows.h"

#include <math.h>
#include <stdio.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/index/shares.h"
#include "reader/metrics/summary.h"
#include "reader/runs/task_id.h"
#include "reader/summaries/entry.h"
#include "reader/summaries/fingerprint.h"

struct column_name {
    char text[512];
};

static struct column_name name_of(const struct index *index, size_t metric)
{
    const struct js_metric_definition *definition =
        &index->archive->definitions->metrics.items[metric].public;
    struct column_name name;
    snprintf(name.text, sizeof name.text, "%s %s", definition->name, definition->unit);
    return name;
}

void rows_add_metrics(struct index *index)
{
    for (size_t i = 0; i < index->archive->definitions->metrics.count; i++)
        index_note_memory(index, names_add(&index->manifest.metrics, name_of(index, i).text) >= 0);
}

int rows_metric_column(const struct index *index, size_t metric)
{
    return (int)names_find(&index->manifest.metrics, name_of(index, metric).text);
}

struct row_binding {
    struct index *index;
    sqlite3_stmt *insert;
    const struct run_record *run;
};

static void bind_text(const struct row_binding *to, enum run_column column, const char *text)
{
    if (text)
        index_note_sql(to->index,
                       sqlite3_bind_text(to->insert, (int)column + 1, text, -1, SQLITE_TRANSIENT));
}

static void bind_count(const struct row_binding *to, enum run_column column, int64_t count)
{
    sqlite3_bind_int64(to->insert, (int)column + 1, count);
}

/* Whole numbers take less room. */
static void bind_number(const struct row_binding *to, int column, double number)
{
    if (fabs(number) < 0x1p53 && number == floor(number))
        sqlite3_bind_int64(to->insert, column + 1, (int64_t)number);
    else if (!isnan(number))
        sqlite3_bind_double(to->insert, column + 1, number);
}

static void bind_facts(const struct row_binding *to)
{
    static const char *const names[] = {
#define NAME_COLUMN(name) #name,
        RUN_COLUMNS(NAME_COLUMN)
#undef NAME_COLUMN
    };
    for (enum run_column column = RUN_cluster; column <= RUN_program; column++)
        bind_text(to, column, run_fact(to->run, names[column]));
    for (enum run_column column = RUN_submit; column <= RUN_gpu_seconds; column++) {
        const char *text =
            column == RUN_began || column == RUN_hosts ? NULL : run_fact(to->run, names[column]);
        double number;
        if (text && text_to_double(text, &number))
            bind_number(to, (int)column, number);
    }
}

static void bind_proven(const struct row_binding *to, enum run_column column, const char *proven,
                        const char *stated)
{
    if (!proven ? stated != NULL : !stated || !text_equal(proven, stated))
        bind_text(to, column, proven ? proven : "");
}

/* Each name but the first goes on a line of `other_hosts`. */
static void bind_hosts(const struct row_binding *to)
{
    const struct run_record *run = to->run;
    const char *first = run->info.n_hosts ? run->spans->info.name : NULL, *latest = first;
    sqlite3_str *others = sqlite3_str_new(NULL);
    bool has_files = false;
    for (const struct span *span = run->spans; first && span < run->spans + run->info.n_hosts;
         span++) {
        has_files |= span->n_files > 0;
        for (size_t i = 0; i < span->n_files + 2; i++) {
            const char *name = !i       ? span->info.name
                               : i == 1 ? span->info.full_name
                                        : span->files[i - 2].full_name;
            if (!text_equal(name, latest))
                sqlite3_str_appendf(others, "%s\n", latest = name);
        }
    }
    index_note_sql(to->index, sqlite3_str_errcode(others));
    bind_text(to, RUN_other_hosts, sqlite3_str_value(others));
    sqlite3_free(sqlite3_str_finish(others));
    bind_text(to, RUN_host, first);
    if (run->accounting.hosts && (!first || !text_equal(first, run->accounting.hosts)))
        bind_text(to, RUN_node_list, run->accounting.hosts);
    bind_count(to, RUN_has_files, has_files);
}

bool row_has_host(struct index *index, const char *host, const char *others, const char *node_list,
                  int (*take)(void *context, const char *host, struct js_error *error),
                  void *context)
{
    int result = host ? take(context, host, NULL) : 0;
    for (const char *end; !result && others && (end = strchr(others, '\n')); others = end + 1) {
        char name[REC_MAX_NAME + 1];
        snprintf(name, sizeof name, "%.*s", (int)(end - others), others);
        result = take(context, name, NULL);
    }
    result = result || !node_list ? result : hostlist_expand(node_list, take, context, NULL);
    return index_note_memory(index, result != -ENOMEM) && result == -EEXIST;
}

/* The best measure of the run's own energy. What neighbours drew must not count twice. */
static double own_energy(const struct js_summary *summary)
{
    static const char *const names[] = {"energy_share", "node_energy", "energy"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct js_metric *metric = js_summary_metric(
            summary, (size_t)metric_index(summary->run->archive->definitions, names[i]));
        if (metric && !isnan(metric->value) && !metric->shared)
            return metric->value;
    }
    return NAN;
}

static void bind_figures(const struct row_binding *to, const struct js_summary *summary)
{
    const struct js_run *run = summary->run;
    double waste = 0, gpu_waste = 0; /* findings overlap, so each is the largest */
    for (size_t i = 0; i < summary->findings.list.count; i++) {
        waste = fmax(waste, summary->findings.list.items[i].public.core_hours);
        gpu_waste = fmax(gpu_waste, summary->findings.list.items[i].public.gpu_hours);
    }
    bind_number(to, RUN_gpu_waste, gpu_waste);
    bind_number(to, RUN_sampled_gpu_seconds, summary->gpu_seconds);
    bind_number(to, RUN_joules, own_energy(summary));
    bind_count(to, RUN_rules, (int64_t)rules_fingerprint(run->archive));
    if (run->info.running)
        bind_count(to, RUN_summary_until, run->record.running_until);
    bind_text(to, RUN_program, summary->work.program);
    bind_count(to, RUN_findings, (int64_t)summary->findings.list.count);
    bind_number(to, RUN_waste, waste);
    bind_count(to, RUN_sampled_cores, (int64_t)summary->quality.n_cores);
    bind_number(to, RUN_seconds, (double)summary->quality.elapsed / 1e9);
    for (size_t i = 0; i < run->archive->definitions->metrics.count; i++)
        bind_number(to, N_RUN_COLUMNS + rows_metric_column(to->index, i),
                    summary->metrics[i].value);
}

/* A summary that cannot be opened leaves the figures unknown, and says why when it is asked for. */
static void bind_summaries(const struct row_binding *to, const struct run_records *runs,
                           size_t which)
{
    struct index *index = to->index;
    bool has_any = false;
    for (size_t kind = 0; kind < N_SUMMARY_KINDS; kind++)
        has_any |= to->run->summaries[kind].is_current;
    struct js_run *run = NULL;
    if (has_any && index_note_memory(index, rules_fingerprint(index->archive)))
        index_note(index,
                   run_new(index->archive, runs, which, &(struct arena){0}, &run, &index->cause));
    const struct kept_summary *kept = run ? run_usable_summary(run, false) : NULL,
                              *recent =
                                  run && run->info.running ? run_usable_summary(run, true) : NULL;
    struct js_summary *summary = NULL;
    if (kept && index_note_memory(index, figures_open(run, kept, &summary, NULL) != -ENOMEM) &&
        summary)
        bind_figures(to, summary);
    if (recent)
        bind_count(to, RUN_recent_rules, (int64_t)rules_fingerprint(run->archive));
    if (recent && recent != kept) {
        js_summary_free(summary);
        summary = NULL;
        index_note_memory(index, figures_open(run, recent, &summary, NULL) != -ENOMEM);
    }
    shares_bind(index, to->insert, RUN_shares + 1, to->run, summary);
    js_summary_free(summary);
    js_run_unref(run);
}

static bool same_fact(const struct run_record *a, const struct run_record *b, const char *name)
{
    const char *one = run_fact(a, name), *other = run_fact(b, name);
    return one && other ? text_equal(one, other) : one == other;
}

void row_bind(struct index *index, sqlite3_stmt *insert, const struct run_records *runs,
              size_t which)
{
    const struct run_record *run = &runs->list.items[which];
    const struct row_binding *to = &(struct row_binding){index, insert, run};
    int64_t own_number = 1, time = run_time(run),
            began = run->accounting.id ? record_start(&run->accounting) : run->info.start;
    int64_t ended = record_end(&run->accounting);
    ended = run->accounting.end || ended > run->info.end ? ended : run->info.end;
    for (size_t i = 0; i < which; i++)
        own_number += same_fact(&runs->list.items[i], run, "user") &&
                      same_fact(&runs->list.items[i], run, "cluster");
    struct period watch = run->watch;
    period_widen(&watch, (struct period){time, run->info.end > time ? run->info.end : time});
    period_widen(&watch, (struct period){time, run->running_until});
    if (began)
        period_widen(&watch, (struct period){began, ended});

    bind_count(to, RUN_number, (int64_t)run->info.number);
    bind_count(to, RUN_own_number, own_number);
    bind_text(to, RUN_job, run->info.job);
    if (task_id_parse(run->info.job).array)
        bind_count(to, RUN_array_id, task_id_parse(run->info.job).array);
    bind_count(to, RUN_time, time);
    bind_count(to, RUN_has_start, run->info.start != 0);
    bind_count(to, RUN_length, run->info.start ? run->info.end - run->info.start : 0);
    bind_count(to, RUN_running_until, run->running_until);
    bind_count(to, RUN_watch_before, time - watch.since);
    bind_count(to, RUN_watch_until, watch.until);
    if (began) {
        bind_number(to, RUN_began, (double)began / 1e9);
        bind_number(to, RUN_ended, (double)(ended > began ? ended : began) / 1e9);
    }
    bind_count(to, RUN_hosts, (int64_t)run->info.n_hosts);
    bind_count(to, RUN_pruned, run->info.pruned);
    bind_count(to, RUN_wants_host_list, run->wants_host_list);
    bind_facts(to);
    struct run_owner owner = run_owner(run);
    bind_proven(to, RUN_owner, owner.user, run_fact(run, "user"));
    bind_proven(to, RUN_owner_account, owner.account, run_fact(run, "account"));
    bind_hosts(to);
    bind_summaries(to, runs, which);
}
