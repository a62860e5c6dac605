/* A run's metrics and data quality. Each host is boiled down to a few numbers and then freed. */
#include "reader/metrics/summary.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/metrics/digest.h"

/* Replaces borrowed text with the summary's own. */
static bool keep_text(struct js_summary *summary, const char **text)
{
    if (!*text)
        return true;
    ssize_t number = names_add(&summary->text, *text);
    *text = number < 0 ? NULL : summary->text.list.items[number];
    return number >= 0;
}

static bool merge_type(struct js_summary *summary, struct js_type_quality more)
{
    if (!keep_text(summary, &more.type))
        return false;
    for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
        summary->quality.corrections[kind] += more.corrections[kind];
    for (size_t i = 0; i < summary->types.count; i++) {
        struct js_type_quality *all = &summary->types.items[i];
        if (all->type != more.type)
            continue;
        all->n_counters += more.n_counters;
        all->n_lower_bounds += more.n_lower_bounds;
        all->lowest_coverage = fmin(all->lowest_coverage, more.lowest_coverage);
        for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
            all->corrections[kind] += more.corrections[kind];
        return true;
    }
    return ARRAY_PUSH(summary->types, more);
}

static void merge_timeline(struct js_summary *summary, const struct timeline *timeline)
{
    struct js_quality *quality = &summary->quality;
    const struct js_run_info *run = &summary->run->info;
    const struct span *span = timeline->span;
    const struct sample_counts *counts = &timeline->counts;
    quality->n_hosts_with_data += counts->n_samples > 1;
    quality->n_samples += counts->n_samples;
    quality->n_gaps += counts->n_gaps;
    quality->n_reboots += counts->n_reboots;
    quality->n_clock_steps += counts->n_clock_steps;
    quality->n_shared_hosts += counts->shared;
    quality->n_late_hosts +=
        !span->info.has_begin && span->info.start - run->start > span->interval;
    quality->n_early_hosts += !span->info.has_end && run->end - span->info.end > span->interval;
}

static bool keep_figures(struct js_summary *summary, struct host_figures *kept,
                         const struct host_figures *figures)
{
    size_t n_signals = summary->run->archive->definitions->signals.count;
    *kept = *figures;
    kept->readings =
        arena_copy(&summary->memory, figures->readings, n_signals, sizeof *kept->readings);
    bool good = kept->readings;
    for (size_t i = 0; i < n_signals && good; i++)
        good = keep_text(summary, &kept->readings[i].note);
    return good;
}

/* Each host of one kind gives the same caveat, and together they would crowd out other marks. */
static bool repeats_caveat(const struct js_summary *summary, const struct js_mark *mark)
{
    for (size_t i = 0; text_equal(mark->kind, REC_MARK_CAVEAT) && i < summary->marks.count; i++)
        if (text_equal(summary->marks.items[i].text, mark->text))
            return true;
    return false;
}

bool summary_add_host(struct js_summary *summary, size_t host, const struct digest *digest)
{
    const struct timeline *timeline = digest->timeline;
    if (!summary->history->times &&
        !history_set_times(summary->history, digest->totals.plan, digest->grid))
        return false;
    merge_timeline(summary, timeline);
    history_add_host(summary->history, &digest->share);
    bool good = keep_figures(summary, &summary->hosts[host], &digest->figures) &&
                work_add_host(&summary->work, &digest->work);
    for (size_t i = 0; i < digest->types.count && good; i++)
        good = merge_type(summary, digest->types.items[i]);
    for (size_t i = 0; i < timeline->marks.count && summary->marks.count < MOST_MARKS && good;
         i++) {
        struct js_mark mark = timeline->marks.items[i];
        if (repeats_caveat(summary, &mark))
            continue;
        good = keep_text(summary, &mark.kind) && keep_text(summary, &mark.text) &&
               ARRAY_PUSH(summary->marks, mark);
    }
    const struct span *span = &summary->run->spans[host];
    struct js_mark cut = {span->info.end, span->info.name, REC_MARK_NOTE,
                          rec_fact(span->facts, FACT_CUT_OFF)};
    good = good &&
           (!cut.text || summary->marks.count >= MOST_MARKS || ARRAY_PUSH(summary->marks, cut));
    problems_append(&summary->problems, &timeline->problems);
    return good && !summary->problems.out_of_memory;
}

static bool allocate(struct js_summary *summary)
{
    const struct definitions *definitions = summary->run->archive->definitions;
    summary->hosts =
        arena_alloc(&summary->memory, summary->run->info.n_hosts, sizeof *summary->hosts);
    summary->metrics =
        arena_alloc(&summary->memory, definitions->metrics.count, sizeof *summary->metrics);
    problems_append(&summary->problems, &summary->run->problems);
    return summary->hosts && summary->metrics && !summary->problems.out_of_memory;
}

static int by_type(const void *left, const void *right)
{
    return strcmp(((const struct js_type_quality *)left)->type,
                  ((const struct js_type_quality *)right)->type);
}

static int by_time(const void *left, const void *right)
{
    const struct js_mark *a = left, *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : strverscmp(a->host, b->host);
}

/* For how long a resized job had the nodes whose samples do not tell. They had the rest of its CPU
 * time between them. */
static double rest_of_node_time(const struct js_summary *summary)
{
    double cpu_seconds = job_number(summary->run, "cpu_seconds"), cpus = summary->facts.cores;
    double nodes = (double)summary->facts.n_nodes;
    for (size_t i = 0; i < summary->run->info.n_hosts; i++) {
        const struct host_figures *host = &summary->hosts[i];
        if (host->held.is_even_share)
            return NAN;
        if (host->coverage.may_be_less)
            continue;
        cpu_seconds -= host->held.cpus * (host->coverage.held - host->coverage.suspended);
        cpus -= host->held.cpus;
        nodes--;
    }
    return cpus > 0 && cpu_seconds > 0 ? nodes * (cpu_seconds / cpus + summary->facts.suspended)
                                       : NAN;
}

/* A node with no samples is taken to have been held all the time. */
static double time_coverage(const struct js_summary *summary)
{
    const struct job_facts *facts = &summary->facts;
    size_t n_hosts = summary->run->info.n_hosts;
    double held = (double)(facts->n_nodes - n_hosts) * (facts->elapsed + facts->suspended),
           seen = 0, known = 0;
    for (size_t i = 0; i < n_hosts; i++) {
        const struct coverage *coverage = &summary->hosts[i].coverage;
        held += coverage->is_cut ? NAN : coverage->held;
        known += coverage->may_be_less ? 0 : coverage->held;
        seen += fmax(0, coverage->held - coverage->unseen - coverage->in_gaps);
    }
    if (facts->was_resized && held > known && !summary->run->info.running) {
        double rest = rest_of_node_time(summary);
        held = isnan(rest) ? NAN : fmax(seen, fmin(held, known + rest));
    }
    return n_hosts ? seen / held : 0;
}

/* The hosts may have seen a suspension that accounting does not tell of. */
static void add_suspension(struct js_summary *summary)
{
    double most = 0;
    for (size_t i = 0; i < summary->run->info.n_hosts; i++)
        most = fmax(most, summary->hosts[i].coverage.suspended);
    if (summary->facts.suspended > 0)
        return;
    summary->facts.suspended = most;
    summary->facts.elapsed -= summary->facts.has_length ? 0 : most;
}

static void complete_quality(struct js_summary *summary)
{
    struct js_quality *quality = &summary->quality;
    int memory = signal_index(summary->run->archive->definitions, "memory");
    double cpus = 0, cores = 0, fullest = -1;
    for (const struct host_figures *host = summary->hosts;
         host < summary->hosts + summary->run->info.n_hosts; host++) {
        quality->n_cut_hosts += host->coverage.is_cut;
        if (host->has_data) {
            cpus += fmax(host->held.cpus, 0);
            cores += fmax(host->held.cores, 0);
            quality->n_partial_hosts += host->coverage.is_partial;
        }
        double share = host->readings[memory].whole.peak / host->held.memory;
        if (host->readings[memory].known && share > fullest && host->held.memory > 0) {
            fullest = share;
            quality->memory_held = (uint64_t)fmin(round(host->held.memory), 0x1p62);
        }
    }
    quality->n_cores = (size_t)llround(cpus);
    quality->n_physical_cores = (size_t)llround(cores);
    quality->n_nodes = summary->facts.n_nodes;
    quality->coverage = time_coverage(summary);
    add_suspension(summary);
    quality->elapsed = llround(summary->facts.elapsed * 1e9);
    quality->suspended = llround(summary->facts.suspended * 1e9);
}

static double find_memory_needed(const struct js_summary *summary)
{
    size_t n_hosts = summary->run->info.n_hosts;
    double most = 0;
    for (const struct host_figures *host = summary->hosts; host < summary->hosts + n_hosts;
         host++) {
        if (!host->has_data || host->coverage.is_partial || isnan(host->memory_needed))
            return NAN;
        most = fmax(most, host->memory_needed);
    }
    return n_hosts && n_hosts >= summary->facts.n_nodes ? most : NAN;
}

static bool find_latest(struct js_summary *summary, const struct definitions *definitions)
{
    summary->latest = arena_alloc(&summary->memory, definitions->metrics.count, sizeof(double));
    for (size_t i = 0; summary->latest && i < definitions->metrics.count; i++)
        summary->latest[i] = evaluate_latest(&definitions->metrics.items[i], summary->hosts,
                                             summary->run->info.n_hosts);
    return summary->latest;
}

/* A node has its jobs' marks, and no findings, since the rules are about jobs. */
static bool conclude_node(struct js_summary *summary)
{
    const struct js_run *run = summary->run;
    for (size_t i = 0; i < run->archive->definitions->metrics.count; i++) {
        struct js_metric *metric = &summary->metrics[i];
        if (metric->note && text_equal(metric->note, "part of the job was not recorded"))
            metric->note = "part of the period was not recorded";
        if (metric->reason && text_equal(metric->reason, "the job has only one sample"))
            metric->reason = "the period has only one sample";
    }
    for (size_t i = 0; i < run->job_marks.count; i++)
        if (!ARRAY_PUSH(summary->marks, run->job_marks.items[i]))
            return false;
    ARRAY_SORT(summary->marks, by_time);
    return true;
}

bool summary_take_findings(struct js_summary *step, struct js_summary *job)
{
    step->whole_job = job;
    return findings_of_step(&step->findings, &job->findings, step->run->step);
}

int summary_conclude(struct js_summary *summary, const struct summary_plan *plan,
                     struct js_error *error)
{
    const struct js_run *run = summary->run;
    const struct definitions *definitions = run->archive->definitions;
    for (size_t i = 0; i < definitions->metrics.count; i++)
        summary->metrics[i] =
            evaluate_metric(&definitions->metrics.items[i], summary->hosts, run->info.n_hosts);
    complete_quality(summary);
    summary->memory_needed = find_memory_needed(summary);
    if (!work_conclude(summary))
        return error_no_memory(error);
    ARRAY_SORT(summary->types, by_type);
    ARRAY_SORT(summary->marks, by_time);
    struct job_case job = {run,
                           &summary->facts,
                           &summary->quality,
                           summary->hosts,
                           summary->metrics,
                           summary->history,
                           &summary->work,
                           .only_step = plan->only_step};
    summary->gpu_seconds = judge_fact(&job, FACT_GPU_SECONDS, NULL);
    if (!history_finish(summary->history) ||
        !(run->info.subject == JS_SUBJECT_HOST
              ? conclude_node(summary)
              : run->step || findings_make(&summary->findings, &job)) ||
        (plan->is_running && !find_latest(summary, definitions)))
        return error_no_memory(error);
    if (plan->metrics_over_time) { /* it has only what the rules needed */
        js_history_free(summary->history);
        summary->history = NULL;
    }
    return 0;
}

int summary_new(struct js_run *run, const struct summary_plan *plan, struct js_summary **summary,
                struct js_error *error)
{
    struct js_summary *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->run = run_ref(run);
    made->facts = job_facts_read(run);
    int result =
        allocate(made) ? history_new(run, plan, &made->history, error) : error_no_memory(error);
    if (result < 0)
        js_summary_free(made);
    else
        *summary = made;
    return result;
}

void js_summary_free(struct js_summary *summary)
{
    if (!summary)
        return;
    js_history_free(summary->history);
    findings_free(&summary->findings);
    js_summary_free(summary->whole_job);
    work_free(&summary->work.totals);
    free(summary->array.spreads.items);
    free(summary->array.tasks.items);
    free(summary->types.items);
    free(summary->marks.items);
    problems_free(&summary->problems);
    names_free(&summary->text);
    arena_free(&summary->memory);
    js_run_unref(summary->run);
    free(summary);
}

const struct js_metric *js_summary_metric(const struct js_summary *summary, size_t index)
{
    return index < summary->run->archive->definitions->metrics.count ? &summary->metrics[index]
                                                                     : NULL;
}

double js_summary_host_value(const struct js_summary *summary, size_t metric, size_t host)
{
    const struct definitions *definitions = summary->run->archive->definitions;
    if (metric >= definitions->metrics.count || host >= summary->run->info.n_hosts)
        return NAN;
    if (!summary->hosts)
        return summary->host_values
                   ? summary->host_values[host * definitions->metrics.count + metric]
                   : NAN;
    return evaluate_metric(&definitions->metrics.items[metric], &summary->hosts[host], 1).value;
}

const struct js_history *js_summary_history(const struct js_summary *summary)
{
    return summary->history;
}

const struct js_finding *js_summary_finding(const struct js_summary *summary, size_t index)
{
    return index < summary->findings.list.count ? &summary->findings.list.items[index].public
                                                : NULL;
}

double js_summary_gpu_seconds(const struct js_summary *summary)
{
    return summary->gpu_seconds;
}

const struct js_quality *js_summary_quality(const struct js_summary *summary)
{
    return &summary->quality;
}

const struct js_type_quality *js_summary_type(const struct js_summary *summary, size_t index)
{
    return index < summary->types.count ? &summary->types.items[index] : NULL;
}

const struct js_mark *js_summary_mark(const struct js_summary *summary, size_t index)
{
    return index < summary->marks.count ? &summary->marks.items[index] : NULL;
}

const struct js_problem *js_summary_problem(const struct js_summary *summary, size_t index)
{
    return problems_get(&summary->problems, index);
}

double js_summary_latest(const struct js_summary *summary, size_t metric)
{
    return summary->latest && metric < summary->run->archive->definitions->metrics.count
               ? summary->latest[metric]
               : NAN;
}
