/* Summaries of any number of runs. Each host is passed over once for all of its jobs. */
#include "reader/metrics/batch.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/pool.h"
#include "reader/metrics/pass.h"
#include "reader/metrics/summary.h"

enum {
    MOST_INTERVALS = 512,
    SAMPLES_WORTH_A_THREAD = 256,
    /* A run of several hosts takes memory until its last host is done. */
    MOST_BYTES_UNDER_WAY = 48 << 20,
    BYTES_PER_RUN = 12 << 10,
    BYTES_PER_HOST = 4 << 10,
    BYTES_PER_INTERVAL = 128
};

struct run_batch {
    struct summary_plan plan;
    summary_fn *take;
    void *context;
    struct js_summary **kept; /* if not NULL, it gets the summary in place of `take` */
    struct pass_plan passes;
    ARRAY(struct pass_job) jobs; /* by host */
    ARRAY(size_t) host_ends;
};

struct run_task {
    struct run_batch *batch;
    struct js_run *run;
    size_t index;
    struct js_summary *summary;
    size_t n_hosts_left;
    struct pass_job *failed; /* the first of its hosts that did */
};

static int report_failure(const struct run_task *task, int result, const char *message,
                          struct js_error *error)
{
    const struct run_batch *batch = task->batch;
    struct js_error failure;
    if (batch->kept || result == -ENOMEM || result == -EREMOTEIO)
        return error_set(error, -result, "%s", message);
    error_format(&failure, -result, "%s", message);
    return batch->take(batch->context, task->index, NULL, &failure, error);
}

static int finish_run(struct run_task *task, struct js_error *error)
{
    const struct run_batch *batch = task->batch;
    struct js_summary *summary = task->summary;
    int result = task->failed
                     ? report_failure(task, task->failed->failure, task->failed->message, error)
                     : summary_conclude(summary, &batch->plan, error);
    task->summary = NULL;
    if (!result && batch->kept) {
        *batch->kept = summary;
        return 0;
    }
    if (!result && !task->failed)
        result = batch->take(batch->context, task->index, summary, NULL, error);
    js_summary_free(summary);
    return result < 0 ? result : 0;
}

static int add_host(struct pass_job *job, struct js_error *error)
{
    struct run_task *task = job->context;
    int result = 0;
    if (job->failure && !task->failed)
        task->failed = job;
    if (!task->failed && !task->summary)
        result = summary_new(task->run, &task->batch->plan, &task->summary, error);
    if (!result && !task->failed && !summary_add_host(task->summary, job->host, job->digest))
        result = error_no_memory(error);
    digest_free(job->digest);
    job->digest = NULL;
    return !result && !--task->n_hosts_left ? finish_run(task, error) : result;
}

/* Other runs' hosts wait for their turn, so that sums do not depend on the threads. */
static int finish_job(struct pass_job *job, struct js_error *error)
{
    return job->run->info.n_hosts == 1 ? add_host(job, error) : 0;
}

static size_t first_job_of(const struct run_batch *batch, size_t host)
{
    return host ? batch->host_ends.items[host - 1] : 0;
}

static int pass_host(void *context, size_t host, struct loader *loader, void **product,
                     struct js_error *error)
{
    (void)product;
    const struct run_batch *batch = context;
    size_t first = first_job_of(batch, host);
    return pass_run(&batch->passes, batch->jobs.items + first, batch->host_ends.items[host] - first,
                    loader, error);
}

static int deliver_host(void *context, size_t host, void *product, struct js_error *error)
{
    (void)product;
    const struct run_batch *batch = context;
    int result = 0;
    for (size_t i = first_job_of(batch, host); !result && i < batch->host_ends.items[host]; i++)
        if (batch->jobs.items[i].run->info.n_hosts > 1)
            result = add_host(&batch->jobs.items[i], error);
    return result;
}

static const char *host_of(const struct pass_job *job)
{
    return job->run->spans[job->host].info.name;
}

static int by_host(const void *left, const void *right)
{
    const struct pass_job *a = left, *b = right;
    int order = strverscmp(host_of(a), host_of(b));
    order = order ? order : ORDER((struct run_task *)a->context, (struct run_task *)b->context);
    return order ? order : ORDER(a->host, b->host);
}

static int start_run(struct run_task *task, struct js_error *error)
{
    struct run_batch *batch = task->batch;
    size_t n_hosts = task->n_hosts_left = task->run->info.n_hosts;
    struct js_error failure;
    int result = run_require_samples(task->run, &failure);
    if (!result && n_hosts != 1)
        result = summary_new(task->run, &batch->plan, &task->summary, &failure);
    if (result < 0)
        return report_failure(task, result, failure.message, error);
    if (!n_hosts)
        return finish_run(task, error);
    struct pass_job job = {task->run, .context = task};
    if (task->summary)
        job.grid = history_grid(task->summary->history);
    for (; job.host < n_hosts; job.host++)
        if (!ARRAY_PUSH(batch->jobs, job))
            return error_no_memory(error);
    return 0;
}

static int pass_hosts(struct run_batch *batch, struct js_error *error)
{
    const struct pass_job *jobs = batch->jobs.items;
    uint64_t n_samples = 0;
    bool has_order = false;
    ARRAY_SORT(batch->jobs, by_host);
    for (size_t i = 0; i < batch->jobs.count; i++) {
        n_samples += jobs[i].run->spans[jobs[i].host].n_samples + 2;
        has_order |= jobs[i].run->info.n_hosts > 1;
        if ((i + 1 == batch->jobs.count || !text_equal(host_of(&jobs[i]), host_of(&jobs[i + 1]))) &&
            !ARRAY_PUSH(batch->host_ends, i + 1))
            return error_no_memory(error);
    }
    struct pool_job job = {batch->host_ends.count, batch, pass_host,
                           has_order ? deliver_host : NULL, .claims_memory = true};
    return pool_run(&job, archive_threads(jobs->run->archive, n_samples / SAMPLES_WORTH_A_THREAD),
                    error);
}

static int summarize_together(struct run_batch *batch, struct run_task *tasks, size_t n_tasks,
                              struct js_error *error)
{
    struct spill spill = SPILL_INITIALIZER;
    struct js_run **runs = calloc(n_tasks, sizeof(struct js_run *));
    int result = runs ? 0 : error_no_memory(error);
    for (size_t i = 0; result >= 0 && i < n_tasks; i++) {
        runs[i] = tasks[i].run;
        result = start_run(&tasks[i], error);
    }
    batch->passes.spill =
        (struct spilled_runs){n_tasks > 1 ? &spill : &tasks->run->spill, runs, n_tasks};
    if (result >= 0 && batch->jobs.count)
        result = pass_hosts(batch, error);
    for (size_t i = 0; i < batch->jobs.count; i++) {
        digest_free(batch->jobs.items[i].digest);
        free(batch->jobs.items[i].message);
    }
    for (size_t i = 0; i < n_tasks; i++)
        js_summary_free(tasks[i].summary);
    batch->jobs.count = batch->host_ends.count = 0;
    batch->passes.spill = (struct spilled_runs){0};
    spill_free(&spill);
    free(runs);
    return result < 0 ? result : 0;
}

static int by_start(const void *left, const void *right)
{
    const struct run_task *a = left, *b = right;
    int order = ORDER(a->run->info.start, b->run->info.start);
    return order ? order : ORDER(a->index, b->index);
}

static size_t bytes_under_way(const struct js_run *run)
{
    if (run->info.n_hosts < 2)
        return 0;
    size_t n_samples = run->spans->n_samples;
    return BYTES_PER_RUN + run->info.n_hosts * BYTES_PER_HOST +
           (n_samples < MOST_INTERVALS ? n_samples : MOST_INTERVALS) * BYTES_PER_INTERVAL;
}

/* Too many runs go period by period. Running ones cannot, since a host has one state. */
static int run_batch(struct run_batch *batch, struct js_run *const *runs, size_t n_runs,
                     struct js_error *error)
{
    struct run_task *tasks = calloc(n_runs, sizeof *tasks);
    if (!tasks)
        return error_no_memory(error);
    batch->passes.summary = &batch->plan;
    batch->passes.finish = finish_job;
    for (size_t i = 0; i < n_runs; i++)
        tasks[i] = (struct run_task){batch, runs[i], .index = i};
    array_sort(tasks, n_runs, sizeof *tasks, by_start);
    int result = 0;
    for (size_t first = 0, end = 0; !result && first < n_runs; first = end) {
        for (size_t bytes = 0;
             end < n_runs && (bytes < MOST_BYTES_UNDER_WAY || batch->plan.is_running);)
            bytes += bytes_under_way(tasks[end++].run);
        result = summarize_together(batch, tasks + first, end - first, error);
    }
    free(batch->jobs.items);
    free(batch->host_ends.items);
    free(tasks);
    return result;
}

static int summarize_one(struct js_run *run, const char *only_step, struct js_summary **summary,
                         struct js_error *error)
{
    struct run_batch batch = {{run->archive->definitions, .assesses = true,
                               .most_intervals = MOST_INTERVALS, .only_step = only_step},
                              .kept = summary};
    return run_batch(&batch, &run, 1, error);
}

int summarize_samples(struct js_run *run, struct js_summary **summary, struct js_error *error)
{
    struct js_summary *own = NULL, *job = NULL;
    int result = summarize_one(run, NULL, &own, error);
    if (!result && run->step)
        result = summarize_one(run->whole_job, run->step, &job, error);
    if (job && !summary_take_findings(own, job))
        result = error_no_memory(error);
    if (result < 0)
        js_summary_free(own);
    else
        *summary = own;
    return result;
}

int js_run_history(struct js_run *run, struct js_history **history, struct js_error *error)
{
    if (run->archive->service)
        return run->archive->service->history(run, history, error);
    struct js_summary *summary = NULL;
    struct run_batch batch = {{run->archive->definitions, .most_intervals = SIZE_MAX},
                              .kept = &summary};
    int result = run_batch(&batch, &run, 1, error);
    if (summary) {
        *history = summary->history;
        summary->history = NULL;
    }
    js_summary_free(summary);
    return result;
}

static void find_metrics_over_time(const struct formula *node, bool *metrics)
{
    if (!node)
        return;
    if (reads_history(node))
        metrics[node->left->index] = true;
    find_metrics_over_time(node->left, metrics);
    find_metrics_over_time(node->right, metrics);
}

/* Values over time are most of what a job under way holds, so only those that rules need are. */
static void plan_for_rules(const struct rules *rules, bool *metrics, bool *signals)
{
    for (size_t i = 0; i < rules->figures.count; i++)
        for (const struct figure_case *one = rules->figures.items[i].cases; one; one = one->next) {
            find_metrics_over_time(one->when, metrics);
            find_metrics_over_time(one->formula, metrics);
        }
    ARRAY_EACH (rule, rules->list) {
        find_metrics_over_time(rule->when, metrics);
        find_metrics_over_time(rule->core_hours, metrics);
        find_metrics_over_time(rule->gpu_hours, metrics);
        find_metrics_over_time(rule->step, metrics);
        find_metrics_over_time(rule->time, metrics);
        for (const struct phrase *phrase = rule->message; phrase; phrase = phrase->next)
            find_metrics_over_time(phrase->formula, metrics);
        for (const struct phrase *phrase = rule->advice; phrase; phrase = phrase->next)
            find_metrics_over_time(phrase->formula, metrics);
    }
    for (size_t i = 0; i < rules->definitions->metrics.count; i++) {
        if (metrics[i]) {
            find_signals(rules->definitions->metrics.items[i].formula, signals);
            find_signals(rules->definitions->metrics.items[i].ceiling, signals);
        }
    }
    signals[signal_index(rules->definitions, "cpu_time")] = true; /* to see a host stall */
    signals[signal_index(rules->definitions, "suspended_time")] = true;
}

int summarize_running(struct js_run *const *runs, size_t n_runs, const struct state_store *store,
                      summary_fn *take, void *context, struct js_error *error)
{
    if (!n_runs)
        return 0;
    const struct js_archive *archive = runs[0]->archive;
    const struct definitions *definitions = archive->definitions;
    bool *metrics =
        calloc(definitions->metrics.count + definitions->signals.count, sizeof *metrics);
    if (!metrics)
        return error_no_memory(error);
    bool *signals = metrics + definitions->metrics.count;
    plan_for_rules(archive->rules, metrics, signals);
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct run_batch batch = {{definitions, NULL, signals, metrics, !store, store != NULL,
                               .most_intervals = MOST_INTERVALS},
                              take,
                              context,
                              .passes = {.store = store, .store_lock = &lock}};
    if (store)
        batch.passes.state_version = host_state_version(archive, &batch.plan);
    int result = run_batch(&batch, runs, n_runs, error);
    pthread_mutex_destroy(&lock);
    free(metrics);
    return result;
}

int summarize_runs(struct js_run *const *runs, size_t n_runs, summary_fn *take, void *context,
                   struct js_error *error)
{
    return summarize_running(runs, n_runs, NULL, take, context, error);
}
