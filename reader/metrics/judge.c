#include "reader/metrics/judge.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/metrics/rise.h"
#include "reader/metrics/step_facts.h"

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

/* Where the job's CPUs may have lain on its hosts in any way, this host had one at least. */
static struct range read_host_metric(const struct metric *metric, const struct host_figures *host)
{
    struct js_metric result = evaluate_metric(metric, host, 1);
    struct range range = range_of(result.value, result.bound, result.shared);
    if (result.bound == JS_LOWER_BOUND && !isnan(range.value))
        range.high = evaluate_highest(metric, host, 1);
    struct host_figures other = *host;
    for (int end = 0; host->held.is_even_share && end < 2; end++) {
        other.held.cpus = other.held.cores = end ? host->held.allowed : 1;
        double value = evaluate_metric(metric, &other, 1).value;
        range = (struct range){range.value, fmin(range.low, value), fmax(range.high, value)};
    }
    return range;
}

static struct range read_metric(const struct job_case *job, int index,
                                const struct host_figures *host)
{
    const struct metric *metric = &job->run->archive->definitions->metrics.items[index];
    if (host)
        return read_host_metric(metric, host);
    const struct js_metric *result = &job->metrics[index];
    struct range range = range_of(result->value, result->bound, result->shared);
    if (result->n_hosts != job->facts->n_nodes ||
        job->quality->n_hosts_with_data != result->n_hosts || job->quality->n_partial_hosts)
        return metric->formula->kind == FORMULA_CALL && !metric->formula->right
                   ? widen(range, metric->formula->meaning)
                   : unknown;
    if (result->bound == JS_LOWER_BOUND && !isnan(range.value))
        range.high = evaluate_highest(metric, job->hosts, job->run->info.n_hosts);
    return range;
}

/* Without the scheduler's word, the GPUs that were recorded as the job's. Where all of a
 * node's are recorded, for want of a grant, it may have had only those that worked. */
static double count_gpus(const struct job_case *job, const struct host_figures *only)
{
    double count = only ? only->held.gpus : job->facts->gpu_count;
    if (!isnan(count))
        return count;
    const struct definitions *definitions = job->run->archive->definitions;
    const int signals[] = {signal_index(definitions, "gpu_load"),
                           signal_index(definitions, "gpu_memory")};
    const struct host_figures *hosts = only ? only : job->hosts;
    count = 0;
    for (size_t i = 0; i < (only ? 1 : job->run->info.n_hosts); i++) {
        const struct signal_reading *load = &hosts[i].readings[signals[0]],
                                    *memory = &hosts[i].readings[signals[1]];
        count += load->shared || memory->shared ? NAN : fmax(load->n_devices, memory->n_devices);
        count -= hosts[i].held.has_unknown_gpus ? load->n_idle_devices : 0;
    }
    return count;
}

static double host_fact(const struct host_figures *host, enum fact fact)
{
    const struct holding *held = &host->held;
    switch (fact) {
    case FACT_CORES:
        return held->is_shared ? NAN : held->cpus;
    case FACT_PHYSICAL_CORES:
        return held->is_shared ? NAN : held->cores;
    case FACT_NODE_CPUS:
        return held->node_cpus;
    case FACT_CONFINED:
        return held->is_confined;
    case FACT_WHOLE_NODES:
        return held->may_be_whole;
    case FACT_MEMORY_REQUEST:
        return held->memory;
    case FACT_MEMORY_NEEDED:
        return host->memory_needed;
    default:
        return host->stalled_seconds;
    }
}

static double sum_of_hosts(const struct job_case *job, enum fact fact)
{
    double sum =
        job->quality->n_hosts_with_data == job->facts->n_nodes && job->facts->n_nodes ? 0 : NAN;
    for (size_t i = 0; i < job->run->info.n_hosts; i++)
        sum += host_fact(&job->hosts[i], fact);
    return sum;
}

static double first_known(double a, double b)
{
    return isfinite(a) ? a : b;
}

/* All of it, unless every host can tell. */
static double suspended_in_stall(const struct job_case *job)
{
    double all = job->facts->suspended, most = 0;
    for (size_t i = 0; i < job->run->info.n_hosts; i++)
        most = fmax(most, fmin(all, job->hosts[i].suspended_in_stall));
    return most;
}

static double most_busy_tasks(const struct js_run *run)
{
    double sum = 0, count;
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        const char *text = rec_fact(run->spans[i].facts, "busy_tasks");
        sum += text && text_to_double(text, &count) ? count : 0;
    }
    return sum;
}

int64_t judge_start(const struct job_case *job)
{
    const struct js_run *run = job->run;
    double length = job->facts->elapsed + job->facts->suspended;
    return run->spans->info.has_begin && !job->quality->n_partial_hosts
               ? run->info.start
               : run->info.end - llround(fmin(length * 1e9, (double)run->info.end));
}

double judge_fact(const struct job_case *job, enum fact fact, const struct host_figures *host)
{
    const struct job_facts *facts = job->facts;
    if (host && fact <= LAST_HOST_FACT)
        return host_fact(host, fact);
    if (fact >= FACT_STEP_ELAPSED)
        return step_fact(job, fact);
    switch (fact) {
    case FACT_CORES: /* a job that was resized had all its cores for only part of the time */
        return first_known(job_number(job->run, "cpu_seconds") / facts->elapsed,
                           first_known(sum_of_hosts(job, fact), facts->cores));
    case FACT_MEMORY_REQUEST:
        return facts->memory_request;
    case FACT_CONFINED:
        return sum_of_hosts(job, fact) == (double)facts->n_nodes;
    case FACT_ELAPSED:
        return host && facts->was_resized ? host->coverage.held - host->coverage.suspended
                                          : facts->elapsed;
    case FACT_SUSPENDED:
        return facts->suspended;
    case FACT_SUSPENDED_IN_STALL:
        return suspended_in_stall(job);
    case FACT_TIME_LIMIT:
        return job_number(job->run, "time_limit");
    case FACT_ARRAY_TASKS:
        return (double)facts->n_tasks;
    case FACT_LARGE_TASKS:
        return (double)facts->n_large_tasks;
    case FACT_TASK_TIME:
        return facts->n_tasks ? facts->task_time : NAN;
    case FACT_NODES:
        return facts->n_nodes ? (double)facts->n_nodes : NAN;
    case FACT_GPU_COUNT:
        return count_gpus(job, host);
    case FACT_GPU_SECONDS:
        return first_known(host ? NAN : job_number(job->run, "gpu_seconds"),
                           count_gpus(job, host) * judge_fact(job, FACT_ELAPSED, host));
    case FACT_SAMPLES:
        return (double)job->quality->n_samples / fmax(1, (double)job->run->info.n_hosts);
    case FACT_BUSY_TASKS:
        return most_busy_tasks(job->run);
    case FACT_RUNNING:
        return job->run->info.running;
    default:
        return sum_of_hosts(job, fact);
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
        struct range one = job->hosts[i].coverage.is_partial
                               ? unknown
                               : judge_figure(job, node->left, &job->hosts[i]);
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

struct metric_course {
    const struct metric_history *history;
    size_t n_hosts; /* that a value must rest on */
};

static double value_in(const void *context, size_t interval)
{
    const struct metric_course *course = context;
    return course->history->n_hosts[interval] < course->n_hosts ? NAN
                                                                : course->history->values[interval];
}

static struct metric_course course_of(const struct job_case *job, int metric)
{
    return (struct metric_course){&job->history->metrics[metric],
                                  job->facts->was_resized ? 1 : job->facts->n_nodes};
}

static double seconds_in(const struct job_case *job, size_t interval)
{
    return (double)(job->history->times[interval + 1] - job->history->times[interval]) / 1e9;
}

/* A value of part of the time is as sure as the metric's mean is. */
static struct range as_sure_as(struct range mean, double value)
{
    if (isnan(value) || isnan(mean.value))
        return unknown;
    return (struct range){value, mean.value > 0 ? value * (mean.low / mean.value) : value,
                          mean.high > mean.value && !(mean.value > 0 && value > 0)
                              ? INFINITY
                              : value * (mean.value > 0 ? mean.high / mean.value : 1)};
}

/* The highest value of any interval. The pieces that other jobs' samples cut are joined. */
static struct range busiest(const struct job_case *job, int metric)
{
    struct range mean = read_metric(job, metric, NULL);
    if (!(mean.value > 0))
        return mean;
    bool is_peak =
        job->run->archive->definitions->metrics.items[metric].formula->meaning == OVER_HOSTS_MAX;
    double most = mean.value, total = 0, seconds = 0;
    for (size_t i = 0; i + 1 < job->history->n_times; i++) {
        double value = job->history->metrics[metric].values[i];
        total += isnan(value) ? 0 : value * seconds_in(job, i);
        seconds += isnan(value) ? 0 : seconds_in(job, i);
        if (seconds > 0 && (is_peak || 4 * seconds >= (double)job->run->info.interval / 1e9)) {
            most = fmax(most, total / seconds);
            total = seconds = 0;
        }
    }
    return as_sure_as(mean, most);
}

/* The start of the interval with the highest value, in seconds. */
static struct range busiest_at(const struct job_case *job, int metric)
{
    double most = 0, seconds = NAN;
    for (size_t i = 0; i + 1 < job->history->n_times; i++) {
        if (job->history->metrics[metric].values[i] > most) {
            most = job->history->metrics[metric].values[i];
            seconds = fmax(0, (double)(job->history->times[i] - judge_start(job)) / 1e9);
        }
    }
    return exactly(seconds);
}

/* Its mean over the intervals that reach into the last so many seconds. */
static struct range lately(const struct job_case *job, int metric, double length)
{
    struct range mean = read_metric(job, metric, NULL);
    if (isnan(mean.value))
        return unknown;
    struct metric_course course = course_of(job, metric);
    double total = 0, seconds = 0, passed = 0;
    for (size_t i = history_grid(job->history).n_intervals; i-- > 0 && passed < length - 1;
         passed += seconds_in(job, i)) {
        double value = value_in(&course, i);
        total += isnan(value) ? 0 : value * seconds_in(job, i);
        seconds += isnan(value) ? 0 : seconds_in(job, i);
    }
    return as_sure_as(mean, total / seconds);
}

static struct range stalled_for(const struct job_case *job, int metric, double share)
{
    struct range mean = read_metric(job, metric, NULL);
    if (isnan(mean.value) || isinf(mean.high) || isnan(share))
        return unknown;
    struct metric_course course = course_of(job, metric);
    return exactly(
        course_stalled_for((struct course){history_grid(job->history), value_in, &course}, share));
}

/* A level that is only a bound still shows its course. A few readings may rise by chance. */
static struct range rise(const struct job_case *job, int metric, double fewest_intervals)
{
    if (isnan(read_metric(job, metric, NULL).value) ||
        job->facts->elapsed < fewest_intervals * (double)job->run->info.interval / 1e9)
        return unknown;
    struct metric_course course = course_of(job, metric);
    return exactly(course_rise((struct course){history_grid(job->history), value_in, &course}));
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
    case WHERE:
        return judge_condition(job, node->left, host) == VERDICT_YES
                   ? judge_figure(job, node->right, host)
                   : unknown;
    case ROUND_UP: {
        struct range range = judge_figure(job, node->left, host);
        return (struct range){ceil(range.value), ceil(range.low), ceil(range.high)};
    }
    case LATELY:
        return lately(job, node->left->index, judge_figure(job, node->right, NULL).value);
    case COUNT_HOSTS:
        return count_hosts(job, node->left);
    case SUM_STEPS:
        return sum_of_steps(job, node->left);
    case OTHER_RANKS:
        return exactly(median_of_other_ranks(job, node->left));
    case BUSIEST:
        return busiest(job, node->left->index);
    case BUSIEST_AT:
        return busiest_at(job, node->left->index);
    case RISE:
        return rise(job, node->left->index, judge_figure(job, node->right, NULL).value);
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
    if (node->meaning == NAMES_FACT && node->index == FACT_MEMORY_REQUEST && host &&
        host->held.memory_bound == JS_UPPER_BOUND && !isnan(host->held.memory))
        return (struct range){host->held.memory, host->held.least_memory, host->held.memory};
    if (node->meaning == NAMES_FACT)
        return exactly(judge_fact(job, (enum fact)node->index, host));
    const struct figure_case *one = job->run->archive->rules->figures.items[node->index].cases;
    while (one && one->when && judge_condition(job, one->when, NULL) != VERDICT_YES)
        one = one->next;
    return one ? judge_figure(job, one->formula, NULL) : unknown;
}

const char *judge_text(const struct job_case *job, const struct formula *node)
{
    if (node->kind == FORMULA_NAME && node->index < FIRST_SCHEDULER_FACT)
        return step_text(job, (enum fact)node->index);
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
    if (host && host->coverage.is_partial)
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
