#include "probes/compare/growth.h"

#include <math.h>

#include "base/array.h"
#include "base/text.h"

/* No program follows a model more closely than this, however many repeats there are. */
static const double LEAST_ERROR = 0.01;
static const double NOISE_IF_UNKNOWN = 0.05;
/* A model with one more parameter must lower chi-square by so much; */
static const double PRICE_OF_PARAMETER = 12;
/* n log n must beat linear, and a power the quadratic with a linear part, by so much; */
static const double PRICE_OF_LOOK_ALIKE = 3;
/* and what changes by less than this over all sizes is constant. */
static const double LEAST_RISE = 1.1;

struct curve {
    size_t count;
    double size[MOST_WORKLOADS], value[MOST_WORKLOADS], weight[MOST_WORKLOADS];
    double smallest, largest;
};

struct fit {
    double a, b, misfit;
    double shape; /* the exponent of a power; the k of n^2 + k n */
};

const char *growth_name(enum model model)
{
    static const char *const names[] = {"constant", "logarithmic", "linear",
                                        "n log n",  "quadratic",   "power"};
    return names[model];
}

double growth_size(const char *workload)
{
    double size;
    return text_to_double(workload, &size) && size >= 1e-30 && size <= 1e30 ? size : NAN;
}

/* The mean without the lowest and highest fifth, and its relative variance after Yuen. */
static double trimmed_mean(struct repeats repeats, double *variance)
{
    double sorted[MOST_REPEATS], mean = 0, clipped_mean = 0, squares = 0;
    size_t count = repeats.count, cut = count / 5, kept = count - 2 * cut;
    memcpy(sorted, repeats.values, count * sizeof *sorted);
    array_sort(sorted, count, sizeof *sorted, statistics_order);
    for (size_t i = 0; i < count; i++) {
        mean += i >= cut && i < count - cut ? sorted[i] / (double)kept : 0;
        sorted[i] = fmin(fmax(sorted[i], sorted[cut]), sorted[count - cut - 1]);
        clipped_mean += sorted[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++)
        squares += pow((sorted[i] - clipped_mean) / mean, 2);
    *variance = kept > 1 ? squares / (double)(kept * (kept - 1)) : pow(NOISE_IF_UNKNOWN, 2);
    return mean;
}

static bool make_curve(const struct sized_repeats *points, size_t count, struct curve *curve)
{
    double variances[MOST_WORKLOADS], pooled = 0;
    *curve = (struct curve){.count = count, .smallest = INFINITY};
    for (size_t i = 0; i < count; i++) {
        curve->size[i] = points[i].size;
        curve->value[i] = trimmed_mean(points[i].repeats, &variances[i]);
        if (!(curve->value[i] > 0))
            return false;
        curve->smallest = fmin(curve->smallest, points[i].size);
        curve->largest = fmax(curve->largest, points[i].size);
        pooled += variances[i] / (double)count;
    }
    bool has_middle = false;
    for (size_t i = 0; i < count; i++) {
        /* A few repeats may agree by chance, so none is trusted more than the average. */
        double variance = fmax(variances[i], pooled) + LEAST_ERROR * LEAST_ERROR;
        curve->weight[i] = 1 / (variance * curve->value[i] * curve->value[i]);
        has_middle |= points[i].size > curve->smallest && points[i].size < curve->largest;
    }
    return has_middle;
}

static double term(enum model model, double n, double shape)
{
    const double terms[] = {0, log(n), n, n * log(n), n * (n + shape)};
    return model == MODEL_POWER ? pow(n, shape) : terms[model];
}

/* Weighted least squares, with neither b nor (but for a logarithm) a below 0. */
static struct fit fit_model(const struct curve *curve, enum model model, double shape)
{
    double x[MOST_WORKLOADS], sum = 0, mean_x = 0, mean_y = 0, xx = 0, xy = 0;
    for (size_t i = 0; i < curve->count; i++)
        sum += curve->weight[i];
    for (size_t i = 0; i < curve->count; i++) {
        x[i] = term(model, curve->size[i], shape);
        mean_x += curve->weight[i] / sum * x[i];
        mean_y += curve->weight[i] / sum * curve->value[i];
    }
    for (size_t i = 0; i < curve->count; i++) {
        xx += curve->weight[i] / sum * (x[i] - mean_x) * (x[i] - mean_x);
        xy += curve->weight[i] / sum * (x[i] - mean_x) * (curve->value[i] - mean_y);
    }
    struct fit fit = {.b = xy > 0 && xx > 0 ? xy / xx : 0, .shape = shape};
    fit.a = mean_y - fit.b * mean_x;
    if (fit.a < 0 && model != MODEL_LOGARITHMIC) {
        fit.a = 0;
        fit.b = (xy + mean_x * mean_y) / (xx + mean_x * mean_x);
    }
    for (size_t i = 0; i < curve->count; i++)
        fit.misfit += curve->weight[i] * pow(curve->value[i] - fit.a - fit.b * x[i], 2);
    return fit;
}

/* Exponents from -3 to 5, in steps of 0.1 and then of 0.01. */
static struct fit fit_power(const struct curve *curve)
{
    struct fit best = fit_model(curve, MODEL_POWER, 1);
    for (int fine = 0; fine < 2; fine++) {
        double middle = best.shape;
        for (int step = fine ? -9 : -40; step <= (fine ? 9 : 40); step++) {
            struct fit fit = fit_model(curve, MODEL_POWER, middle + step * (fine ? 0.01 : 0.1));
            best = fit.misfit < best.misfit ? fit : best;
        }
    }
    return best;
}

/* A quadratic step is mostly added to linear work. It must be a third of the largest size's cost.
 */
static struct fit fit_mixed_quadratic(const struct curve *curve)
{
    struct fit best = {.misfit = INFINITY};
    for (int step = 0; step < 80; step++) {
        struct fit fit = fit_model(curve, MODEL_QUADRATIC, 2 * curve->largest * pow(0.9, step));
        best = fit.misfit < best.misfit ? fit : best;
    }
    return best;
}

static bool is_flat(const struct curve *curve, enum model model, struct fit fit)
{
    double first = fit.a + fit.b * term(model, curve->smallest, fit.shape);
    double last = fit.a + fit.b * term(model, curve->largest, fit.shape);
    return fmax(first, last) < LEAST_RISE * fmin(first, last);
}

/* Where even the power misses by more than the repeats explain, the errors are taken as larger. */
static double error_scale(const struct curve *curve, const struct fit *fits)
{
    double scale =
        curve->count > 3 ? fits[MODEL_POWER].misfit / (double)(curve->count - 3) : INFINITY;
    for (enum model model = MODEL_LOGARITHMIC; model < MODEL_POWER; model++)
        scale = fmin(scale, fits[model].misfit / (double)(curve->count - 2));
    return curve->count == 3 && fits[MODEL_POWER].shape < 0 ? 1 : fmax(1, scale);
}

bool growth_fit(const struct sized_repeats *points, size_t n_points, struct growth *growth)
{
    double prices[N_MODELS] = {0,
                               PRICE_OF_PARAMETER,
                               PRICE_OF_PARAMETER,
                               PRICE_OF_PARAMETER + PRICE_OF_LOOK_ALIKE,
                               PRICE_OF_PARAMETER,
                               2 * PRICE_OF_PARAMETER};
    struct curve curve;
    struct fit fits[N_MODELS];
    if (n_points > MOST_WORKLOADS || !make_curve(points, n_points, &curve))
        return false;
    for (enum model model = 0; model < N_MODELS; model++)
        fits[model] = model == MODEL_POWER ? fit_power(&curve) : fit_model(&curve, model, 0);

    double scale = error_scale(&curve, fits);
    for (enum model model = 0; model < N_MODELS; model++)
        growth->misfit[model] = fits[model].misfit / scale;
    struct fit mixed = fit_mixed_quadratic(&curve);
    if (n_points > 3 &&
        (fits[MODEL_QUADRATIC].misfit - mixed.misfit) / scale > PRICE_OF_PARAMETER) {
        fits[MODEL_QUADRATIC] = mixed;
        prices[MODEL_QUADRATIC] += PRICE_OF_PARAMETER - PRICE_OF_LOOK_ALIKE;
    }
    enum model best = MODEL_CONSTANT;
    for (enum model model = 0; model < N_MODELS; model++)
        if (!is_flat(&curve, model, fits[model]) &&
            (fits[best].misfit - fits[model].misfit) / scale > prices[model] - prices[best])
            best = model;
    growth->misfit[best] = fits[best].misfit / scale;
    growth->model = best;

    growth->exponent = best == MODEL_POWER ? fits[best].shape : NAN;
    growth->r_squared = best ? 1 - fits[best].misfit / fits[MODEL_CONSTANT].misfit : 0;
    return true;
}

static double steepness(const struct growth *growth)
{
    static const double exponents[] = {0, 0.1, 1, 1.1, 2};
    return growth->model == MODEL_POWER ? growth->exponent : exponents[growth->model];
}

/* How much worse another model fits. */
static double excess(const struct growth *growth, enum model other)
{
    return growth->misfit[other] - growth->misfit[growth->model];
}

int growth_order(const struct growth *before, const struct growth *after)
{
    double step = steepness(after) - steepness(before);
    if (before->model == MODEL_POWER || after->model == MODEL_POWER)
        return fabs(step) > 0.3 ? ORDER(step, 0) : 0;
    /* Every model fits a constant, with b = 0. */
    bool apart =
        !before->model || !after->model ||
        fmin(excess(before, after->model), excess(after, before->model)) > PRICE_OF_PARAMETER / 2;
    return apart ? ORDER(step, 0) : 0;
}
