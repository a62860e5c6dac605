#include "render/format/spell.h"
#include "render/job/array.h"
#include "render/job/host.h"
#include "render/job/report.h"
#include "render/job/steps.h"

static void write_time(struct json *json, const char *key, int64_t time)
{
    if (time)
        json_time(json, key, time);
    else
        json_text(json, key, NULL);
}

static void write_facts(struct json *json, const struct js_run *run,
                        const struct js_summary *summary)
{
    const struct fact *fact;
    uint64_t count;
    for (size_t i = 0; (fact = fact_at(FACTS_ALL, i)); i++)
        if (!fact->is_count && job_fact(run, summary, fact->name))
            json_text(json, fact->name, job_fact(run, summary, fact->name));
    if (job_fact(run, summary, "application"))
        json_text(json, "application", job_fact(run, summary, "application"));
    for (size_t i = 0; (fact = fact_at(FACTS_ALL, i)); i++)
        if (fact->is_count && fact_count(run, fact->name, &count))
            json_count(json, fact->name, count);
}

void job_json_identity(struct json *json, const struct js_run *run)
{
    job_json_heading(json, run, NULL);
}

void job_json_heading(struct json *json, const struct js_run *run, const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    json_text(json, "job", info->job);
    json_text(json, "subject", spell_subject(info->subject));
    json_count(json, "run", info->number);
    json_count(json, "runs", info->n_runs);
    write_time(json, "start", info->start);
    write_time(json, "end", info->end);
    json_bool(json, "running", info->running);
    if (info->pruned)
        json_bool(json, "pruned", true);
    json_open(json, "hosts", '[');
    for (size_t i = 0; i < info->n_hosts; i++)
        json_text(json, NULL, js_run_host(run, i)->name);
    json_close(json, ']');
    write_facts(json, run, summary);
    if (is_host(run))
        host_json(json, run);
}

static void write_metric(struct json *json, const struct js_metric *metric, bool of_array)
{
    json_open(json, metric->definition->name, '{');
    json_number(json, "value", metric->value);
    if (of_array)
        array_json_metric(json, metric);
    if (metric->reason) {
        json_text(json, "reason", metric->reason);
    } else {
        json_text(json, "unit", metric->definition->unit);
        json_count(json, "hosts", metric->n_hosts);
    }
    if (metric->bound)
        json_text(json, "bound", spell_bound(metric->bound));
    if (metric->note)
        json_text(json, "note", metric->note);
    if (metric->shared)
        json_bool(json, "shared", true);
    if (metric->unrecorded)
        json_bool(json, "unrecorded", true);
    if (!metric->reason && metric->coverage < 1)
        json_number(json, "coverage", metric->coverage);
    json_close(json, '}');
}

void job_json_metric(struct json *json, const struct js_metric *metric)
{
    write_metric(json, metric, false);
}

static void write_evidence(struct json *json, const struct js_evidence *evidence)
{
    json_open(json, evidence->name, '{');
    if (evidence->text) {
        json_text(json, "value", evidence->text);
    } else {
        json_number(json, "value", evidence->value);
        json_text(json, "unit", evidence->unit);
    }
    if (evidence->bound)
        json_text(json, "bound", spell_bound(evidence->bound));
    json_close(json, '}');
}

static void write_finding(struct json *json, const struct js_finding *finding)
{
    json_open(json, NULL, '{');
    json_text(json, "rule", finding->rule);
    json_text(json, "message", finding->message);
    json_text(json, "advice", finding->advice);
    json_number(json, "core_hours", finding->core_hours);
    json_number(json, "gpu_hours", finding->gpu_hours);
    json_text(json, "sbatch", finding->sbatch);
    if (finding->follows)
        json_text(json, "follows", finding->follows);
    if (finding->step)
        json_text(json, "step", finding->step);
    if (finding->rank)
        json_text(json, "rank", finding->rank);
    if (finding->host)
        json_text(json, "host", finding->host);
    if (finding->time)
        json_time(json, "time", finding->time);
    json_open(json, "evidence", '{');
    for (size_t i = 0; i < finding->n_evidence; i++)
        write_evidence(json, js_finding_evidence(finding, i));
    json_close(json, '}');
    json_close(json, '}');
}

static bool any_correction(const uint64_t *counts)
{
    for (enum js_correction kind = 0; js_correction_name(kind); kind++)
        if (counts[kind])
            return true;
    return false;
}

static void write_corrections(struct json *json, const uint64_t *counts)
{
    json_open(json, "corrections", '{');
    for (enum js_correction kind = 0; js_correction_name(kind); kind++)
        if (counts[kind])
            json_count(json, js_correction_name(kind), counts[kind]);
    json_close(json, '}');
}

/* Only the types that there is something to say about. */
static void write_types(struct json *json, const struct js_summary *summary)
{
    const struct js_type_quality *type;
    json_open(json, "types", '{');
    for (size_t i = 0; (type = js_summary_type(summary, i)); i++) {
        if (!type->n_lower_bounds && !any_correction(type->corrections))
            continue;
        json_open(json, type->type, '{');
        json_count(json, "counters", type->n_counters);
        if (type->n_lower_bounds)
            json_count(json, "lower_bounds", type->n_lower_bounds);
        if (type->lowest_coverage < 1)
            json_number(json, "lowest_coverage", type->lowest_coverage);
        write_corrections(json, type->corrections);
        json_close(json, '}');
    }
    json_close(json, '}');
}

static void write_problems(struct json *json, const struct js_summary *summary, size_t most)
{
    const struct js_problem *problem;
    json_open(json, "problems", '[');
    for (size_t i = 0; i < most && (problem = js_summary_problem(summary, i)); i++) {
        json_open(json, NULL, '{');
        json_text(json, "kind", js_problem_kind_name(problem->kind));
        json_text(json, "file", problem->file);
        json_text(json, "place", problem->place);
        json_text(json, "cause", problem->cause);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_quality(struct json *json, const struct js_run *run,
                          const struct js_summary *summary, size_t most_problems)
{
    const struct js_quality *quality = js_summary_quality(summary);
    json_open(json, "quality", '{');
    json_count(json, "nodes", quality->n_nodes);
    json_count(json, "hosts_with_data", quality->n_hosts_with_data);
    json_count(json, "cores", quality->n_cores);
    json_count(json, "physical_cores", quality->n_physical_cores);
    if (quality->memory_held)
        json_count(json, "memory_held", quality->memory_held);
    json_count(json, "samples", quality->n_samples);
    json_count(json, "steps", quality->n_steps);
    json_count(json, "ranks", quality->n_ranks);
    json_number(json, "coverage", quality->coverage);
    if (js_run_get_info(run)->interval)
        json_time(json, "interval", js_run_get_info(run)->interval);
    json_count(json, "gaps", quality->n_gaps);
    json_count(json, "reboots", quality->n_reboots);
    json_count(json, "clock_steps", quality->n_clock_steps);
    json_count(json, "late_hosts", quality->n_late_hosts);
    json_count(json, "early_hosts", quality->n_early_hosts);
    json_count(json, "partial_hosts", quality->n_partial_hosts);
    json_count(json, "cut_hosts", quality->n_cut_hosts);
    if (quality->suspended)
        json_time(json, "suspended", quality->suspended);
    json_count(json, "shared_hosts", quality->n_shared_hosts);
    write_corrections(json, quality->corrections);
    write_types(json, summary);
    write_problems(json, summary, most_problems);
    json_close(json, '}');
}

void job_json_figures(struct json *json, const struct js_run *run, const struct js_summary *summary,
                      size_t most_problems)
{
    bool is_array = js_run_get_info(run)->subject == JS_SUBJECT_ARRAY;
    if (is_array)
        array_json(json, summary);
    json_open(json, "metrics", '{');
    for (size_t i = 0; js_summary_metric(summary, i); i++)
        write_metric(json, js_summary_metric(summary, i), is_array);
    json_close(json, '}');
    json_open(json, "findings", '[');
    for (size_t i = 0; js_summary_finding(summary, i); i++)
        write_finding(json, js_summary_finding(summary, i));
    json_close(json, ']');
    job_json_steps(json, summary);
    write_quality(json, run, summary, most_problems);
}

void job_json_summary(struct json *json, const struct js_run *run, const struct js_summary *summary)
{
    if (js_run_fact(run, "array"))
        json_text(json, "array", js_run_fact(run, "array"));
    job_json_figures(json, run, summary, SIZE_MAX);
    const struct js_mark *mark;
    json_open(json, "marks", '[');
    for (size_t i = 0; (mark = js_summary_mark(summary, i)); i++) {
        json_open(json, NULL, '{');
        json_time(json, "time", mark->time);
        json_text(json, "host", mark->host);
        json_text(json, "kind", mark->kind);
        json_text(json, "text", mark->text);
        json_close(json, '}');
    }
    json_close(json, ']');
}
