#include "reader/metrics/evaluate.h"

#include <math.h>

/* Ticks and time stamps are coarse, so a short job can seem to pass a ceiling by this much. */
#define CEILING_SLACK 1.25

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

static struct figure read_signal(const struct formula *node, const struct scope *scope)
{
    const struct signal_reading *reading = &scope->host->readings[node->index];
    if (!reading->known)
        return unknown(reading->note);
    const struct signal_part *part =
        scope->interval == WHOLE_RUN ? &reading->whole : &reading->intervals[scope->interval];
    const double values[] = {[SIGNAL_TOTAL] = part->total,
                             [SIGNAL_RATE] = part->total / part->seconds,
                             [SIGNAL_SECONDS] = part->seconds,
                             [SIGNAL_PEAK] = part->peak,
                             [SIGNAL_DEVICES] = reading->n_devices,
                             [SIGNAL_DEVICE_SPREAD] = part->device_spread,
                             [SIGNAL_TIME_SPREAD] = reading->time_spread,
                             [SIGNAL_IDLE_DEVICES] = reading->n_idle_devices};
    struct figure figure = {values[node->meaning], reading->note, reading->bound, reading->shared};
    if (isnan(figure.value))
        return unknown("it has too few samples");
    if (node->meaning == SIGNAL_SECONDS || node->meaning == SIGNAL_DEVICES)
        figure.bound = JS_EXACT;
    else if (node->meaning == SIGNAL_IDLE_DEVICES)
        figure.bound = opposite(figure.bound);
    else if (node->meaning > SIGNAL_DEVICES && figure.bound)
        figure.bound = JS_ESTIMATE;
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

static struct figure combine(enum formula_kind kind, struct figure a, struct figure b)
{
    if (isnan(a.value) || isnan(b.value))
        return isnan(a.value) ? a : b;
    bool lowers = kind == FORMULA_SUBTRACT || kind == FORMULA_DIVIDE;
    double value = kind == FORMULA_ADD        ? a.value + b.value
                   : kind == FORMULA_SUBTRACT ? a.value - b.value
                   : kind == FORMULA_MULTIPLY ? a.value * b.value
                                              : a.value / b.value;
    if (!isfinite(value))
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

static void add_to_tallies(const struct metric *metric, const struct figure *figures,
                           struct tally *tallies, uint32_t *n_hosts)
{
    for (size_t i = 0; i < metric->n_tallies; i++) {
        int function = metric->tallies[i]->meaning;
        double value = figures[i].value;
        struct tally *tally = &tallies[i];
        if (function != OVER_HOSTS_MIN && function != OVER_HOSTS_MAX)
            tally->value += value;
        else if (!*n_hosts ||
                 (function == OVER_HOSTS_MIN ? value < tally->value : value > tally->value))
            tally->value = value;
        tally->squares += value * value;
    }
    ++*n_hosts;
}

void tally_host(const struct metric *metric, const struct host_figures *host, size_t interval,
                struct tally *tallies, uint32_t *n_hosts)
{
    struct figure figures[MOST_TALLIES];
    if (!evaluate_tallied(metric, host, interval, figures))
        add_to_tallies(metric, figures, tallies, n_hosts);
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

struct js_metric evaluate_metric(const struct metric *metric, const struct host_figures *hosts,
                                 size_t n_hosts)
{
    struct tally tallies[MOST_TALLIES] = {0};
    struct figure figures[MOST_TALLIES], doubts[MOST_TALLIES] = {0};
    struct scope scope = {.tallies = tallies, .doubts = doubts};
    const char *reason = NULL;
    for (size_t host = 0; host < n_hosts; host++) {
        const struct figure *lack = evaluate_tallied(metric, &hosts[host], WHOLE_RUN, figures);
        if (lack) {
            reason = reason ? reason : lack->note;
            continue;
        }
        add_to_tallies(metric, figures, tallies, &scope.n_hosts);
        for (size_t i = 0; i < metric->n_tallies; i++)
            add_doubts(&doubts[i], &figures[i]);
    }
    struct figure figure =
        scope.n_hosts ? conclude(metric, &scope) : unknown(reason ? reason : "no host has samples");
    if (isnan(figure.value))
        return (struct js_metric){&metric->public, NAN, .reason = figure.note};
    return (struct js_metric){&metric->public,          figure.value,
                              .bound = figure.bound,    .note = figure.bound ? figure.note : NULL,
                              .n_hosts = scope.n_hosts, .shared = figure.shared};
}
