#include "reader/metrics/evaluate.h"

#include <math.h>

/* Ticks and time stamps are coarse, so a short job can seem to pass a ceiling by this much. */
#define CEILING_SLACK 1.25

#define UNKNOWN_SHARES "it is not known how many CPUs each node had"

enum {
    BATCH = 32
};

/* Where a formula's names get their values: one host, or the tallies of all. */
struct scope {
    const struct host_figures *host;
    size_t interval;
    const struct tally *tallies;
    const struct figure *doubts; /* the bounds and notes of each tally, or NULL */
    uint32_t n_hosts;
    bool is_summed; /* a host's rate is then over the job's time, and not only its own */
};

static struct figure unknown(const char *why)
{
    return (struct figure){.value = NAN, .note = why};
}

static enum js_bound opposite(enum js_bound bound)
{
    return bound == JS_LOWER_BOUND   ? JS_UPPER_BOUND
           : bound == JS_UPPER_BOUND ? JS_LOWER_BOUND
                                     : bound;
}

static void doubt(struct figure *figure, enum js_bound bound, const char *why)
{
    figure->note = figure->bound ? figure->note : why;
    figure->bound |= bound;
    figure->has_other_doubts = true;
}

static inline double signal_value(int meaning, const struct signal_reading *reading,
                                  const struct signal_part *part)
{
    switch (meaning) {
    case SIGNAL_TOTAL:
        return part->total;
    case SIGNAL_RATE:
        return part->total / part->seconds;
    case SIGNAL_SECONDS:
        return part->seconds;
    case SIGNAL_PEAK:
        return part->peak;
    case SIGNAL_DEVICES:
        return reading->n_devices;
    case SIGNAL_DEVICE_SPREAD:
        return part->device_spread;
    case SIGNAL_TIME_SPREAD:
        return reading->time_spread;
    default:
        return reading->n_idle_devices;
    }
}

static struct figure read_signal(const struct formula *node, const struct scope *scope)
{
    const struct signal_reading *reading = &scope->host->readings[node->index];
    if (!reading->known)
        return (struct figure){NAN, reading->note, .unrecorded = reading->unrecorded};
    const struct signal_part *part = scope->interval == WHOLE_RUN ? &reading->whole
                                     : scope->interval == LATEST_INTERVAL
                                         ? &reading->latest
                                         : &reading->intervals[scope->interval];
    struct figure figure = {signal_value(node->meaning, reading, part),
                            reading->note,
                            reading->bound,
                            reading->shared,
                            .has_other_doubts = reading->has_other_doubts,
                            .unseen = reading->unseen};
    if (isnan(figure.value))
        return unknown("it has too few samples");
    if (node->meaning == SIGNAL_RATE && scope->is_summed)
        figure.value *= scope->host->coverage.share;
    if (node->meaning == SIGNAL_SECONDS || node->meaning == SIGNAL_DEVICES)
        figure.bound = JS_EXACT;
    else if (node->meaning == SIGNAL_IDLE_DEVICES)
        figure.bound = opposite(figure.bound);
    else if (node->meaning > SIGNAL_DEVICES && figure.bound)
        figure.bound = JS_ESTIMATE;
    if (reading->lacks_rates && !figure.bound &&
        (node->meaning == SIGNAL_TIME_SPREAD || node->meaning == SIGNAL_PEAK))
        doubt(&figure, JS_ESTIMATE, "a counter was not read for a long time");
    if (reading->is_cut && node->meaning != SIGNAL_DEVICES)
        doubt(&figure,
              node->meaning == SIGNAL_TOTAL || node->meaning == SIGNAL_SECONDS ||
                      node->meaning == SIGNAL_PEAK
                  ? JS_LOWER_BOUND
                  : JS_ESTIMATE,
              "the record of the job is cut off");
    return figure;
}

static struct figure read_name(const struct formula *node, const struct holding *held)
{
    if (node->meaning == HOST_MEMORY_REQUEST)
        return (struct figure){held->memory,
                               isnan(held->memory)
                                   ? "the memory request is not known"
                                   : "it is not known how much memory each node had",
                               held->memory_bound, .has_other_doubts = held->memory_bound};
    const double counts[] = {held->cpus, held->cores, held->allowed, held->node_cpus};
    struct figure figure = {counts[node->meaning - HOST_CORES], .shared = held->is_shared};
    figure.needs_all_hosts = node->meaning <= HOST_PHYSICAL_CORES && held->needs_all_hosts;
    if (node->meaning == HOST_PHYSICAL_CORES && held->cores_bound == JS_ESTIMATE)
        return unknown("it is not known which cores the job's threads ran on");
    if (node->meaning <= HOST_PHYSICAL_CORES && held->is_unknown)
        return unknown(UNKNOWN_SHARES);
    if (node->meaning == HOST_CORES && held->is_estimate)
        doubt(&figure, JS_ESTIMATE, UNKNOWN_SHARES);
    if (node->meaning == HOST_PHYSICAL_CORES && held->cores_bound)
        doubt(&figure, held->cores_bound, "it is not known which cores the job's threads ran on");
    return figure.value > 0 ? figure : unknown("the number of cores is not known");
}

static struct figure read_tally(const struct formula *node, const struct scope *scope)
{
    if (!scope->n_hosts)
        return unknown("no node has samples");
    const struct tally *tally = &scope->tallies[node->index];
    struct figure figure = scope->doubts ? scope->doubts[node->index] : (struct figure){0};
    figure.value = node->meaning == OVER_HOSTS_MEAN ? tally->value / scope->n_hosts : tally->value;
    if (node->meaning != OVER_HOSTS_SPREAD)
        return figure;
    figure.value = spread_of(scope->n_hosts, tally->value, tally->squares);
    figure.bound = figure.bound ? JS_ESTIMATE : JS_EXACT;
    return scope->n_hosts > 1 ? figure : unknown("it takes two nodes or more");
}

/* Arithmetic, or the least or greatest of two. */
static inline double calculate(const struct formula *node, double a, double b)
{
    enum formula_kind kind = node->kind;
    double value = kind == FORMULA_ADD                                             ? a + b
                   : kind == FORMULA_SUBTRACT                                      ? a - b
                   : kind == FORMULA_MULTIPLY                                      ? a * b
                   : kind == FORMULA_DIVIDE                                        ? a / b
                   : isnan(a) || (node->meaning == OVER_HOSTS_MIN ? a < b : a > b) ? a
                                                                                   : b;
    return isfinite(value) ? value : NAN;
}

static struct figure combine(const struct formula *node, struct figure a, struct figure b)
{
    if (isnan(a.value) || isnan(b.value))
        return isnan(a.value) ? a : b;
    bool lowers = node->kind == FORMULA_SUBTRACT || node->kind == FORMULA_DIVIDE;
    double value = calculate(node, a.value, b.value);
    if (isnan(value))
        return unknown("what it is measured against is 0");
    return (struct figure){value,
                           a.bound ? a.note : b.note,
                           a.bound | (lowers ? opposite(b.bound) : b.bound),
                           a.shared || b.shared,
                           .has_other_doubts = a.has_other_doubts || b.has_other_doubts,
                           .needs_all_hosts = a.needs_all_hosts || b.needs_all_hosts,
                           .unseen = fmax(a.unseen, b.unseen)};
}

static bool is_either(const struct formula *node)
{
    return node->kind == FORMULA_CALL && node->meaning == EITHER;
}

static struct figure evaluate(const struct formula *node, const struct scope *scope)
{
    if (node->kind == FORMULA_NUMBER)
        return (struct figure){.value = node->number};
    if (node->kind == FORMULA_NAME)
        return read_name(node, &scope->host->held);
    if (node->kind == FORMULA_CALL && !node->right)
        return reads_signal(node) ? read_signal(node, scope) : read_tally(node, scope);
    struct figure a = evaluate(node->left, scope);
    if (!is_either(node))
        return isnan(a.value) ? a : combine(node, a, evaluate(node->right, scope));
    struct figure b = isnan(a.value) ? evaluate(node->right, scope) : a;
    return isnan(b.value) ? a : b;
}

struct figure evaluate_on_host(const struct formula *node, const struct host_figures *host,
                               size_t interval)
{
    return evaluate(node, &(struct scope){host, interval, .n_hosts = 0});
}

/* Fills `figures`, and gives the first that is unknown, or NULL. */
static const struct figure *evaluate_tallied(const struct metric *metric,
                                             const struct host_figures *host, size_t interval,
                                             bool has_others, struct figure *figures)
{
    for (size_t i = 0; i < metric->n_tallies; i++) {
        const struct formula *tally = metric->tallies[i];
        bool is_summed = has_others && interval == WHOLE_RUN && tally->meaning == OVER_HOSTS_SUM;
        figures[i] = evaluate(tally->left, &(struct scope){host, interval, .is_summed = is_summed});
        if (isnan(figures[i].value))
            return &figures[i];
    }
    return NULL;
}

static inline void add_to_tally(struct tally *tally, int function, double value, bool is_first)
{
    if (function != OVER_HOSTS_MIN && function != OVER_HOSTS_MAX)
        tally->value += value;
    else if (is_first || (function == OVER_HOSTS_MIN ? value < tally->value : value > tally->value))
        tally->value = value;
    tally->squares += value * value;
}

bool host_has_metric(const struct metric *metric, const struct host_figures *host)
{
    struct figure figures[MOST_TALLIES];
    return !evaluate_tallied(metric, host, WHOLE_RUN, false, figures);
}

/* The values that `evaluate` gives, for up to BATCH intervals in one walk of the formula. */
static void evaluate_batch(const struct formula *node, const struct host_figures *host,
                           size_t first, size_t count, double *values)
{
    if (node->kind == FORMULA_CALL && reads_signal(node) && host->readings[node->index].known) {
        const struct signal_reading *reading = &host->readings[node->index];
        for (size_t i = 0; i < count; i++)
            values[i] = signal_value(node->meaning, reading, &reading->intervals[first + i]);
        return;
    }
    if (!node->right) {
        double value = evaluate_on_host(node, host, first).value;
        for (size_t i = 0; i < count; i++)
            values[i] = value;
        return;
    }
    double right[BATCH];
    evaluate_batch(node->left, host, first, count, values);
    evaluate_batch(node->right, host, first, count, right);
    for (size_t i = 0; i < count; i++)
        values[i] = !is_either(node)   ? calculate(node, values[i], right[i])
                    : isnan(values[i]) ? right[i]
                                       : values[i];
}

void evaluate_over_time(const struct metric *metric, const struct host_figures *host,
                        size_t n_intervals, double *values)
{
    for (size_t i = 0; i < metric->n_tallies; i++)
        for (size_t first = 0; first < n_intervals; first += BATCH)
            evaluate_batch(metric->tallies[i]->left, host, first,
                           n_intervals - first < BATCH ? n_intervals - first : BATCH,
                           values + i * n_intervals + first);
}

void tally_over_time(const struct metric *metric, const double *values, size_t n_intervals,
                     struct tally *tallies, uint32_t *n_hosts)
{
    size_t n_tallies = metric->n_tallies;
    for (size_t at = 0; at < n_intervals; at++, tallies += n_tallies) {
        bool is_known = true;
        for (size_t i = 0; i < n_tallies; i++)
            is_known &= !isnan(values[i * n_intervals + at]);
        for (size_t i = 0; is_known && i < n_tallies; i++)
            add_to_tally(&tallies[i], metric->tallies[i]->meaning, values[i * n_intervals + at],
                         !n_hosts[at]);
        n_hosts[at] += is_known;
    }
}

static double ceiling_of(const struct metric *metric, const struct scope *scope)
{
    double ceiling = metric->ceiling ? evaluate(metric->ceiling, scope).value : 0;
    return ceiling > 0 ? ceiling : INFINITY;
}

static struct figure conclude(const struct metric *metric, const struct scope *scope)
{
    struct figure figure = evaluate(metric->formula, scope);
    double ceiling = ceiling_of(metric, scope);
    if (figure.value > ceiling * CEILING_SLACK)
        return unknown("the counters give more than is possible");
    if (figure.value > ceiling)
        figure.value = ceiling;
    return figure;
}

double tallied_value(const struct metric *metric, const struct tally *tallies, uint32_t n_hosts)
{
    return n_hosts ? conclude(metric, &(struct scope){.tallies = tallies, .n_hosts = n_hosts}).value
                   : NAN;
}

static void add_doubts(struct figure *all, const struct figure *one)
{
    if (one->bound && !all->bound)
        all->note = one->note;
    all->bound |= one->bound;
    all->shared |= one->shared;
    all->has_other_doubts |= one->has_other_doubts;
}

struct outcome {
    struct figure figure;
    size_t n_hosts;
    double ceiling;
};

static struct outcome evaluate_hosts(const struct metric *metric, const struct host_figures *hosts,
                                     size_t n_hosts, size_t interval)
{
    struct tally tallies[MOST_TALLIES] = {0};
    struct figure figures[MOST_TALLIES], doubts[MOST_TALLIES] = {0};
    struct scope scope = {hosts, interval, tallies, doubts, .n_hosts = 0};
    struct figure first_lack = {.value = NAN};
    double unseen = 0, cpus = 0;
    bool needs_all_hosts = false;
    for (size_t host = 0; host < n_hosts; host++) {
        const struct figure *lack =
            evaluate_tallied(metric, &hosts[host], interval, n_hosts > 1, figures);
        if (lack) {
            first_lack = first_lack.note ? first_lack : *lack;
            continue;
        }
        double most_unseen = 0, weight = fmax(hosts[host].held.cpus, 1);
        for (size_t i = 0; i < metric->n_tallies; i++) {
            add_to_tally(&tallies[i], metric->tallies[i]->meaning, figures[i].value,
                         !scope.n_hosts);
            add_doubts(&doubts[i], &figures[i]);
            needs_all_hosts |= figures[i].needs_all_hosts;
            most_unseen = fmax(most_unseen, figures[i].unseen);
        }
        unseen += hosts[host].coverage.is_cut ? NAN : weight * most_unseen;
        cpus += weight;
        scope.n_hosts++;
    }
    if (!scope.n_hosts)
        return (struct outcome){.figure =
                                    first_lack.note ? first_lack : unknown("no node has samples")};
    if (needs_all_hosts && scope.n_hosts < n_hosts)
        return (struct outcome){.figure = unknown(UNKNOWN_SHARES)};
    struct outcome outcome = {conclude(metric, &scope), scope.n_hosts, ceiling_of(metric, &scope)};
    outcome.figure.unseen = unseen / cpus;
    return outcome;
}

struct js_metric evaluate_metric(const struct metric *metric, const struct host_figures *hosts,
                                 size_t n_hosts)
{
    struct outcome outcome = evaluate_hosts(metric, hosts, n_hosts, WHOLE_RUN);
    struct figure figure = outcome.figure;
    if (isnan(figure.value))
        return (struct js_metric){&metric->public, NAN, .reason = figure.note,
                                  .unrecorded = figure.unrecorded, .coverage = NAN};
    return (struct js_metric){&metric->public,
                              figure.value,
                              .bound = figure.bound,
                              .note = figure.bound ? figure.note : NULL,
                              .n_hosts = outcome.n_hosts,
                              .shared = figure.shared,
                              .coverage = 1 - figure.unseen};
}

double evaluate_highest(const struct metric *metric, const struct host_figures *hosts,
                        size_t n_hosts)
{
    struct outcome outcome = evaluate_hosts(metric, hosts, n_hosts, WHOLE_RUN);
    return outcome.figure.has_other_doubts || !(outcome.figure.unseen > 0)
               ? INFINITY
               : outcome.figure.value + outcome.figure.unseen * outcome.ceiling;
}

double evaluate_latest(const struct metric *metric, const struct host_figures *hosts,
                       size_t n_hosts)
{
    return metric->public.over_time
               ? evaluate_hosts(metric, hosts, n_hosts, LATEST_INTERVAL).figure.value
               : NAN;
}
