#include "reader/metrics/judge.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "reader/core/archive.h"

/* An estimate is trusted to within this factor. */
#define ESTIMATE_MARGIN 1.25

static const struct range unknown = {NAN, -INFINITY, INFINITY};

static struct range exactly(double value)
{
    return isnan(value) ? unknown : (struct range){value, value, value};
}

static struct range range_of(double value, enum js_bound bound, bool shared)
{
    if (isnan(value) || shared || (bound && value < 0))
        return unknown;
    if (bound == JS_ESTIMATE)
        return (struct range){value, value / ESTIMATE_MARGIN, value * ESTIMATE_MARGIN};
    return (struct range){value, bound == JS_UPPER_BOUND ? 0 : value,
                          bound == JS_LOWER_BOUND ? INFINITY : value};
}

/* What hosts that are missing could do to a function over hosts. */
static struct range widen(struct range range, int function)
{
    if (function == OVER_HOSTS_SUM || function == OVER_HOSTS_MAX)
        range.high = INFINITY;
    else if (function == OVER_HOSTS_MIN)
        range.low = fmin(range.low, 0);
    else
        range = unknown;
    return range;
}

static struct range read_metric(const struct job_case *job, int index,
                                const struct host_figures *host)
{
    const struct metric *metric = &job->run->archive->definitions->metrics.items[index];
    struct js_metric result = host ? evaluate_metric(metric, host, 1) : job->metrics[index];
    struct range range = range_of(result.value, result.bound, result.shared);
    if (host ||
        (result.n_hosts == job->facts->n_nodes &&
         job->quality->n_hosts_with_data == result.n_hosts && !job->quality->n_partial_hosts))
        return range;
    return metric->formula->kind == FORMULA_CALL ? widen(range, metric->formula->meaning) : unknown;
}

/* Without the scheduler's word, the GPUs that were recorded as the job's. */
static double count_gpus(const struct job_case *job, const struct host_figures *only)
{
    double count = job_number(job->run, "gpu_count");
    if (!isnan(count))
        return only ? count / (double)job->facts->n_nodes : count;
    const struct definitions *definitions = job->run->archive->definitions;
    const int signals[] = {signal_index(definitions, "gpu_load"),
                           signal_index(definitions, "gpu_memory")};
    const struct host_figures *hosts = only ? only : job->hosts;
    count = 0;
    for (size_t i = 0; i < (only ? 1 : job->run->info.n_hosts); i++) {
        const struct signal_reading *load = &hosts[i].readings[signals[0]],
                                    *memory = &hosts[i].readings[signals[1]];
        count += load->shared || memory->shared ? NAN : fmax(load->n_devices, memory->n_devices);
    }
    return count;
}

static double count_cores(const struct job_case *job, const struct host_figures *host)
{
    if (host)
        return host->cores > 0 && !host->cores_shared ? host->cores : NAN;
    bool measured = job->quality->n_cores && job->quality->n_hosts_with_data == job->facts->n_nodes;
    for (size_t i = 0; i < job->run->info.n_hosts; i++)
        measured &= !job->hosts[i].cores_shared;
    /* A job that was resized had all its cores for only part of the time. */
    double mean = job_number(job->run, "cpu_seconds") / job->facts->elapsed;
    if (isfinite(mean))
        return mean;
    return measured ? (double)job->quality->n_cores : job->facts->cores;
}

static double read_fact(const struct job_case *job, const struct formula *node,
                        const struct host_figures *host)
{
    switch (node->index) {
    case FACT_ELAPSED:
        return job->facts->elapsed;
    case FACT_SUSPENDED:
        return job->facts->suspended;
    case FACT_NODES:
        return job->facts->n_nodes ? (double)job->facts->n_nodes : NAN;
    case FACT_CORES:
        return count_cores(job, host);
    case FACT_GPU_COUNT:
        return count_gpus(job, host);
    case FACT_MEMORY_REQUEST:
        return host ? host->memory_request : job->facts->memory_request;
    case FACT_SAMPLES:
        return (double)job->quality->n_samples / fmax(1, (double)job->run->info.n_hosts);
    case FACT_RUNNING:
        return job->run->info.running;
    default:
        return job_number(job->run, node->name);
    }
}

static struct range join_hosts(int function, struct range a, struct range b)
{
    if (function == OVER_HOSTS_MIN)
        return (struct range){fmin(a.value, b.value), fmin(a.low, b.low), fmin(a.high, b.high)};
    if (function == OVER_HOSTS_MAX)
        return (struct range){fmax(a.value, b.value), fmax(a.low, b.low), fmax(a.high, b.high)};
    return (struct range){a.value + b.value, a.low + b.low, a.high + b.high};
}

/* A host whose samples miss much of the run counts as missing. */
static struct range over_hosts(const struct job_case *job, const struct formula *node)
{
    struct range all = unknown;
    size_t count = 0;
    for (size_t i = 0; i < job->run->info.n_hosts; i++) {
        struct range one =
            job->hosts[i].partial ? unknown : judge_figure(job, node->left, &job->hosts[i]);
        if (!isnan(one.value))
            all = count++ ? join_hosts(node->meaning, all, one) : one;
    }
    if (!count || count < job->facts->n_nodes)
        return widen(all, node->meaning);
    double divisor = node->meaning == OVER_HOSTS_MEAN ? (double)count : 1;
    return (struct range){all.value / divisor, all.low / divisor, all.high / divisor};
}

static struct range count_hosts(const struct job_case *job, const struct formula *condition)
{
    struct range count = {0, 0, (double)job->facts->n_nodes};
    for (size_t i = 0; i < job->run->info.n_hosts; i++) {
        enum verdict verdict = judge_condition(job, condition, &job->hosts[i]);
        count.value = count.low += verdict == VERDICT_YES;
        count.high -= verdict == VERDICT_NO;
    }
    return count;
}

/* The highest value of any interval. It is as sure as the metric is. */
static struct range busiest(const struct job_case *job, int metric)
{
    struct range mean = read_metric(job, metric, NULL);
    if (!(mean.value > 0))
        return mean;
    double most = mean.value;
    for (size_t i = 0; i + 1 < job->history->n_times; i++)
        most = fmax(most, job->history->metrics[metric].values[i]);
    return (struct range){most, most * (mean.low / mean.value), most * (mean.high / mean.value)};
}

/* The seconds from the first point after which the metric's mean is under `share` of its mean
 * before. Only intervals that all hosts have values for count. */
static struct range stalled_for(const struct job_case *job, int metric, double share)
{
    const struct metric_history *history = &job->history->metrics[metric];
    const int64_t *times = job->history->times;
    struct range mean = read_metric(job, metric, NULL);
    if (isnan(mean.value) || isinf(mean.high) || isnan(share))
        return unknown;
    double after = 0, seconds_after = 0, before = 0, seconds_before = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i + 1 < job->history->n_times; i++) {
            double value = history->values[i], seconds = (double)(times[i + 1] - times[i]) / 1e9;
            if (isnan(value) || history->n_hosts[i] < job->facts->n_nodes)
                continue;
            if (pass) {
                double limit = share * before / seconds_before;
                if (value < limit && after < limit * seconds_after)
                    return exactly(seconds_after);
                before += value * seconds;
                seconds_before += seconds;
            }
            after += (pass ? -value : value) * seconds;
            seconds_after += pass ? -seconds : seconds;
        }
    }
    return exactly(0);
}

static struct range call(const struct job_case *job, const struct formula *node,
                         const struct host_figures *host)
{
    if (reads_signal(node)) {
        struct figure figure = evaluate_on_host(node, host, WHOLE_RUN);
        return range_of(figure.value, figure.bound, figure.shared);
    }
    if (picks_of_two(node)) {
        struct range a = judge_figure(job, node->left, host),
                     b = judge_figure(job, node->right, host);
        return isnan(a.value) || isnan(b.value) ? unknown : join_hosts(node->meaning, a, b);
    }
    switch (node->meaning) {
    case EITHER: {
        struct range first = judge_figure(job, node->left, host);
        return isnan(first.value) ? judge_figure(job, node->right, host) : first;
    }
    case ROUGHLY:
        return exactly(judge_figure(job, node->left, host).value);
    case COUNT_HOSTS:
        return count_hosts(job, node->left);
    case BUSIEST:
        return busiest(job, node->left->index);
    case STALLED_FOR:
        return stalled_for(job, node->left->index, judge_figure(job, node->right, NULL).value);
    default:
        return over_hosts(job, node);
    }
}

static double times(double a, double b)
{
    return a == 0 || b == 0 ? 0 : a * b;
}

static struct range multiply(double value, struct range a, struct range b)
{
    double p = times(a.low, b.low), q = times(a.low, b.high), r = times(a.high, b.low),
           s = times(a.high, b.high);
    return (struct range){value, fmin(fmin(p, q), fmin(r, s)), fmax(fmax(p, q), fmax(r, s))};
}

static struct range calculate(enum formula_kind kind, struct range a, struct range b)
{
    if (isnan(a.value) || isnan(b.value))
        return unknown;
    if (kind == FORMULA_ADD)
        return (struct range){a.value + b.value, a.low + b.low, a.high + b.high};
    if (kind == FORMULA_SUBTRACT)
        return (struct range){a.value - b.value, a.low - b.high, a.high - b.low};
    if (kind == FORMULA_MULTIPLY)
        return multiply(a.value * b.value, a, b);
    if (b.value == 0 || (b.low < 0 && b.high >= 0))
        return unknown;
    if (a.low == a.high && b.low == b.high)
        return exactly(a.value / b.value);
    return multiply(a.value / b.value, a, (struct range){.low = 1 / b.high, .high = 1 / b.low});
}

struct range judge_figure(const struct job_case *job, const struct formula *node,
                          const struct host_figures *host)
{
    if (node->kind == FORMULA_NUMBER)
        return exactly(node->number);
    if (node->kind == FORMULA_CALL)
        return call(job, node, host);
    if (node->kind != FORMULA_NAME)
        return calculate(node->kind, judge_figure(job, node->left, host),
                         judge_figure(job, node->right, host));
    if (node->meaning == NAMES_METRIC)
        return read_metric(job, node->index, host);
    if (node->meaning == NAMES_FACT)
        return exactly(read_fact(job, node, host));
    return judge_figure(job, job->run->archive->rules->figures.items[node->index].formula, NULL);
}

const char *judge_text(const struct job_case *job, const struct formula *node)
{
    const char *text = node->kind == FORMULA_TEXT ? node->name : js_run_fact(job->run, node->name);
    return text ? text : "";
}

static enum verdict negate(enum verdict verdict)
{
    return VERDICT_YES - verdict;
}

static enum verdict is_less(struct range a, struct range b)
{
    if (isnan(a.value) || isnan(b.value))
        return VERDICT_UNKNOWN;
    return a.high < b.low ? VERDICT_YES : a.low >= b.high ? VERDICT_NO : VERDICT_UNKNOWN;
}

static enum verdict greatest(enum verdict a, enum verdict b)
{
    return a > b ? a : b;
}

static enum verdict compare(const struct job_case *job, const struct formula *node,
                            const struct host_figures *host)
{
    if (is_text(node->left)) {
        bool same = strcasecmp(judge_text(job, node->left), judge_text(job, node->right)) == 0;
        return same == (node->kind == FORMULA_EQUAL) ? VERDICT_YES : VERDICT_NO;
    }
    struct range a = judge_figure(job, node->left, host), b = judge_figure(job, node->right, host);
    enum verdict less = is_less(a, b), greater = is_less(b, a);
    const enum verdict verdicts[] = {[FORMULA_LESS] = less,
                                     [FORMULA_LESS_OR_EQUAL] = negate(greater),
                                     [FORMULA_GREATER] = greater,
                                     [FORMULA_GREATER_OR_EQUAL] = negate(less),
                                     [FORMULA_UNEQUAL] = greatest(less, greater),
                                     [FORMULA_EQUAL] = negate(greatest(less, greater))};
    return verdicts[node->kind];
}

enum verdict judge_condition(const struct job_case *job, const struct formula *node,
                             const struct host_figures *host)
{
    if (host && host->partial)
        return VERDICT_UNKNOWN;
    if (node->kind < FORMULA_AND)
        return compare(job, node, host);
    enum verdict first = judge_condition(job, node->left, host);
    if (node->kind == FORMULA_NOT)
        return negate(first);
    if (first == (node->kind == FORMULA_AND ? VERDICT_NO : VERDICT_YES))
        return first;
    enum verdict second = judge_condition(job, node->right, host);
    return node->kind == FORMULA_OR ? greatest(first, second)
                                    : negate(greatest(negate(first), negate(second)));
}
