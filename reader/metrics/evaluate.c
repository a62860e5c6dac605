#include "reader/metrics/evaluate.h"

#include <math.h>

/* Ticks and time stamps are coarse, so a short job can seem to pass a ceiling by this much. */
#define CEILING_SLACK 1.25

struct figure {
    double value;
    enum js_bound bound;
};

struct evaluation {
    const struct formula *whole;
    const struct host_figures *hosts;
    size_t n_hosts;
    struct js_metric *result;
};

static bool reads_signal(const struct formula *node)
{
    return node->kind == FORMULA_CALL && node->meaning > OVER_HOSTS_MAX;
}

/* What the host lacks for this part of a formula, or NULL. */
static const char *lack_of(const struct formula *node, const struct host_figures *host)
{
    if (!node || node->kind == FORMULA_NUMBER)
        return NULL;
    if (node->kind == FORMULA_NAME)
        return host->cores ? NULL : "the number of cores is not known";
    if (reads_signal(node)) {
        const struct signal_reading *reading = &host->readings[node->left->meaning];
        return reading->known ? NULL : reading->note;
    }
    const char *lack = lack_of(node->left, host);
    return lack ? lack : lack_of(node->right, host);
}

static enum js_bound opposite(enum js_bound bound)
{
    return bound == JS_LOWER_BOUND   ? JS_UPPER_BOUND
           : bound == JS_UPPER_BOUND ? JS_LOWER_BOUND
                                     : bound;
}

static struct figure read_signal(const struct evaluation *evaluation, const struct formula *node,
                                 const struct host_figures *host)
{
    const struct signal_reading *reading = &host->readings[node->left->meaning];
    evaluation->result->shared |= reading->shared;
    if (reading->bound && !evaluation->result->note)
        evaluation->result->note = reading->note;
    switch (node->meaning) {
    case SIGNAL_TOTAL:
        return (struct figure){reading->total, reading->bound};
    case SIGNAL_RATE:
        return (struct figure){reading->total / reading->seconds, reading->bound};
    case SIGNAL_SECONDS:
        return (struct figure){reading->seconds, JS_EXACT};
    default:
        return (struct figure){reading->peak, reading->bound};
    }
}

static struct figure evaluate(const struct evaluation *evaluation, const struct formula *node,
                              const struct host_figures *host);

static struct figure over_hosts(const struct evaluation *evaluation, const struct formula *node)
{
    struct figure all = {0};
    size_t count = 0;
    for (size_t i = 0; i < evaluation->n_hosts; i++) {
        if (lack_of(evaluation->whole, &evaluation->hosts[i]))
            continue;
        struct figure one = evaluate(evaluation, node->left, &evaluation->hosts[i]);
        all.bound |= one.bound;
        if (node->meaning == OVER_HOSTS_SUM || node->meaning == OVER_HOSTS_MEAN)
            all.value += one.value;
        else if (!count ||
                 (node->meaning == OVER_HOSTS_MIN ? one.value < all.value : one.value > all.value))
            all.value = one.value;
        count++;
    }
    if (node->meaning == OVER_HOSTS_MEAN)
        all.value /= (double)count;
    return all;
}

static struct figure evaluate(const struct evaluation *evaluation, const struct formula *node,
                              const struct host_figures *host)
{
    if (node->kind == FORMULA_NUMBER)
        return (struct figure){node->number, JS_EXACT};
    if (node->kind == FORMULA_NAME)
        return (struct figure){(double)host->cores, JS_EXACT};
    if (node->kind == FORMULA_CALL)
        return reads_signal(node) ? read_signal(evaluation, node, host)
                                  : over_hosts(evaluation, node);
    struct figure a = evaluate(evaluation, node->left, host),
                  b = evaluate(evaluation, node->right, host);
    switch (node->kind) {
    case FORMULA_ADD:
        return (struct figure){a.value + b.value, a.bound | b.bound};
    case FORMULA_SUBTRACT:
        return (struct figure){a.value - b.value, a.bound | opposite(b.bound)};
    case FORMULA_MULTIPLY:
        return (struct figure){a.value * b.value, a.bound | b.bound};
    default:
        return (struct figure){a.value / b.value, a.bound | opposite(b.bound)};
    }
}

struct js_metric evaluate_metric(const struct metric *metric, const struct host_figures *hosts,
                                 size_t n_hosts)
{
    struct js_metric result = {.definition = &metric->public, .value = NAN};
    const char *lack = NULL;
    for (size_t i = 0; i < n_hosts; i++) {
        const char *host_lacks = lack_of(metric->formula, &hosts[i]);
        result.n_hosts += !host_lacks;
        lack = lack ? lack : host_lacks;
    }
    if (!result.n_hosts) {
        result.reason = lack ? lack : "no host has samples";
        return result;
    }
    struct figure figure = evaluate(&(struct evaluation){metric->formula, hosts, n_hosts, &result},
                                    metric->formula, hosts);
    if (!isfinite(figure.value))
        return (struct js_metric){&metric->public, NAN,
                                  .reason = "what it is measured against is 0"};
    if (metric->ceiling && figure.value > metric->ceiling * CEILING_SLACK)
        return (struct js_metric){&metric->public, NAN,
                                  .reason = "the counters give more than is possible"};
    result.value = metric->ceiling ? fmin(figure.value, metric->ceiling) : figure.value;
    result.bound = figure.bound;
    if (!result.bound)
        result.note = NULL;
    return result;
}
