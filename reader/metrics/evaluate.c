#include "reader/metrics/evaluate.h"

#include <math.h>

/* Ticks and time stamps are coarse, so a short job can seem to pass a ceiling by this much. */
#define CEILING_SLACK 1.25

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
        return unknown(reading->note);
    const struct signal_part *part = scope->interval == WHOLE_RUN ? &reading->whole
                                     : scope->interval == LATEST_INTERVAL
                                         ? &reading->latest
                                         : &reading->intervals[scope->interval];
    struct figure figure = {signal_value(node->meaning, reading, part), reading->note,
                            reading->bound, reading->shared};
    if (isnan(figure.value))
        return unknown("it has too few samples");
    if (node->meaning == SIGNAL_SECONDS || node->meaning == SIGNAL_DEVICES)
        figure.bound = JS_EXACT;
    else if (node->meaning == SIGNAL_IDLE_DEVICES)
        figure.bound = opposite(figure.bound);
    else if (node->meaning > SIGNAL_DEVICES && figure.bound)
        figure.bound = JS_ESTIMATE;
    if (reading->lacks_rates && !figure.bound &&
        (node->meaning == SIGNAL_TIME_SPREAD || node->meaning == SIGNAL_PEAK))
        return (struct figure){figure.value, "a counter was not read for a long time", JS_ESTIMATE,
                               figure.shared};
    return figure;
}

static struct figure read_name(const struct formula *node, const struct host_figures *host)
{
    if (node->meaning == HOST_MEMORY_REQUEST)
        return (struct figure){host->memory_request, .note = "the memory request is not known"};
    return host->cores > 0 ? (struct figure){host->cores, .shared = host->cores_shared}
                           : unknown("the number of cores is not known");
}

static struct figure read_tally(const struct formula *node, const struct scope *scope)
{
    if (!scope->n_hosts)
        return unknown("no host has samples");
    const struct tally *tally = &scope->tallies[node->index];
    struct figure figure = scope->doubts ? scope->doubts[node->index] : (struct figure){0};
    figure.value = node->meaning == OVER_HOSTS_MEAN ? tally->value / scope->n_hosts : tally->value;
    if (node->meaning != OVER_HOSTS_SPREAD)
        return figure;
    figure.value = spread_of(scope->n_hosts, tally->value, tally->squares);
    figure.bound = figure.bound ? JS_ESTIMATE : JS_EXACT;
    return scope->n_hosts > 1 ? figure : unknown("it takes two hosts or more");
}

static inline double calculate(enum formula_kind kind, double a, double b)
{
    double value = kind == FORMULA_ADD        ? a + b
                   : kind == FORMULA_SUBTRACT ? a - b
                   : kind == FORMULA_MULTIPLY ? a * b
                                              : a / b;
    return isfinite(value) ? value : NAN;
}

static struct figure combine(enum formula_kind kind, struct figure a, struct figure b)
{
    if (isnan(a.value) || isnan(b.value))
        return isnan(a.value) ? a : b;
    bool lowers = kind == FORMULA_SUBTRACT || kind == FORMULA_DIVIDE;
    double value = calculate(kind, a.value, b.value);
    if (isnan(value))
        return unknown("what it is measured against is 0");
    return (struct figure){value, a.bound ? a.note : b.note,
                           a.bound | (lowers ? opposite(b.bound) : b.bound), a.shared || b.shared};
}

static struct figure evaluate(const struct formula *node, const struct scope *scope)
{
    if (node->kind == FORMULA_NUMBER)
        return (struct figure){.value = node->number};
    if (node->kind == FORMULA_NAME)
        return read_name(node, scope->host);
    if (node->kind == FORMULA_CALL && node->meaning != EITHER)
        return reads_signal(node) ? read_signal(node, scope) : read_tally(node, scope);
    struct figure a = evaluate(node->left, scope);
    if (node->kind != FORMULA_CALL)
        return isnan(a.value) ? a : combine(node->kind, a, evaluate(node->right, scope));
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
                                             struct figure *figures)
{
    for (size_t i = 0; i < metric->n_tallies; i++) {
        figures[i] = evaluate_on_host(metric->tallies[i]->left, host, interval);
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
    return !evaluate_tallied(metric, host, WHOLE_RUN, figures);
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
        values[i] = node->kind != FORMULA_CALL ? calculate(node->kind, values[i], right[i])
                    : isnan(values[i])         ? right[i]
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

static struct figure conclude(const struct metric *metric, const struct scope *scope)
{
    struct figure figure = evaluate(metric->formula, scope);
    if (metric->ceiling && figure.value > metric->ceiling * CEILING_SLACK)
        return unknown("the counters give more than is possible");
    if (metric->ceiling && figure.value > metric->ceiling)
        figure.value = metric->ceiling;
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
}

static struct js_metric evaluate_hosts(const struct metric *metric,
                                       const struct host_figures *hosts, size_t n_hosts,
                                       size_t interval)
{
    struct tally tallies[MOST_TALLIES] = {0};
    struct figure figures[MOST_TALLIES], doubts[MOST_TALLIES] = {0};
    struct scope scope = {hosts, interval, tallies, doubts, 0};
    const char *reason = NULL;
    for (size_t host = 0; host < n_hosts; host++) {
        const struct figure *lack = evaluate_tallied(metric, &hosts[host], interval, figures);
        if (lack) {
            reason = reason ? reason : lack->note;
            continue;
        }
        for (size_t i = 0; i < metric->n_tallies; i++) {
            add_to_tally(&tallies[i], metric->tallies[i]->meaning, figures[i].value,
                         !scope.n_hosts);
            add_doubts(&doubts[i], &figures[i]);
        }
        scope.n_hosts++;
    }
    struct figure figure =
        scope.n_hosts ? conclude(metric, &scope) : unknown(reason ? reason : "no host has samples");
    if (isnan(figure.value))
        return (struct js_metric){&metric->public, NAN, .reason = figure.note};
    return (struct js_metric){&metric->public,          figure.value,
                              .bound = figure.bound,    .note = figure.bound ? figure.note : NULL,
                              .n_hosts = scope.n_hosts, .shared = figure.shared};
}

struct js_metric evaluate_metric(const struct metric *metric, const struct host_figures *hosts,
                                 size_t n_hosts)
{
    return evaluate_hosts(metric, hosts, n_hosts, WHOLE_RUN);
}

double evaluate_latest(const struct metric *metric, const struct host_figures *hosts,
                       size_t n_hosts)
{
    return metric->public.over_time ? evaluate_hosts(metric, hosts, n_hosts, LATEST_INTERVAL).value
                                    : NAN;
}
