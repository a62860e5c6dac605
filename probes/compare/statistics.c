#include "probes/compare/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    /* Past this the recurrence loses digits, and the normal curve errs on the safe side. */
    MOST_EXACT_PAIRS = 2500,
    NORMAL_FREEDOM = 2000
};

int statistics_order(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

static double median_of_sorted(const double *values, size_t count)
{
    return count ? values[(count - 1) / 2] / 2 + values[count / 2] / 2 : NAN;
}

double statistics_median(struct repeats repeats)
{
    double sorted[MOST_REPEATS];
    for (size_t i = 0; i < repeats.count; i++)
        sorted[i] = repeats.values[i];
    array_sort(sorted, repeats.count, sizeof *sorted, statistics_order);
    return median_of_sorted(sorted, repeats.count);
}

/* With t = sqrt(freedom) tan(angle), the chance of lying within t is a finite series. */
static double t_within(double angle, unsigned freedom)
{
    unsigned odd = freedom % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;
    for (unsigned power = odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum;
}

double statistics_t_quantile(double tail, unsigned freedom)
{
    double low = 0, high = M_PI_2;
    for (int step = 0; step < 50; step++) {
        double middle = (low + high) / 2;
        *(t_within(middle, freedom) < 1 - 2 * tail ? &low : &high) = middle;
    }
    return sqrt(freedom) * tan(high);
}

/* How many of the m n differences may be left outside each end, plus one; 0 if even the widest
 * interval is too narrow. Mann and Whitney's U has the Gaussian binomial as generating function. */
static size_t rank_of_end(size_t m, size_t n, double tail)
{
    size_t pairs = m * n, half = pairs / 2;
    if (pairs > MOST_EXACT_PAIRS) {
        double deviation = sqrt((double)(pairs * (m + n + 1)) / 12);
        double z = statistics_t_quantile(tail, NORMAL_FREEDOM);
        return (size_t)fmax(0, (double)pairs / 2 - z * deviation + 0.5);
    }
    double ways[MOST_EXACT_PAIRS / 2 + 1] = {1}, all = 1, below = 0;
    size_t fewer = m < n ? m : n, more = m + n - fewer, rank = 0;
    for (size_t i = 1; i <= fewer; i++) {
        for (size_t u = half; u >= more + i; u--)
            ways[u] -= ways[u - more - i];
        for (size_t u = i; u <= half; u++)
            ways[u] += ways[u - i];
        all *= (double)(more + i) / (double)i;
    }
    for (; rank < half; rank++) {
        below += ways[rank];
        if (below > tail * all)
            break;
    }
    return rank;
}

size_t statistics_repeats_needed(double tail)
{
    size_t count = 2;
    while (!rank_of_end(count, count, tail))
        count++;
    return count;
}

static bool is_positive(struct repeats repeats)
{
    for (size_t i = 0; i < repeats.count; i++)
        if (!(repeats.values[i] > 0))
            return false;
    return true;
}

struct spread {
    double mean, variance; /* of the logarithms */
};

static struct spread spread_of(struct repeats repeats)
{
    struct spread spread = {0};
    for (size_t i = 0; i < repeats.count; i++)
        spread.mean += log(repeats.values[i]) / (double)repeats.count;
    for (size_t i = 0; i < repeats.count; i++)
        spread.variance +=
            pow(log(repeats.values[i]) - spread.mean, 2) / (double)(repeats.count - 1);
    return spread;
}

/* Skew cancels between sets of one size. Otherwise the smaller set alone gives the freedom. */
static double welch_margin(struct repeats before, struct repeats after, double tail)
{
    double a = spread_of(before).variance / (double)before.count;
    double b = spread_of(after).variance / (double)after.count;
    double freedom = (double)(before.count < after.count ? before.count : after.count) - 1;
    if (before.count == after.count && a + b > 0)
        freedom *= (a + b) * (a + b) / (a * a + b * b);
    return statistics_t_quantile(tail, (unsigned)fmax(1, freedom)) * sqrt(a + b);
}

static struct change around(double ratio, double margin, enum method method)
{
    return (struct change){ratio - 1, ratio * exp(-margin) - 1, ratio * exp(margin) - 1, method};
}

static double share_of(double difference, double base)
{
    return difference == 0 ? 0 : fmax(-1, difference / base);
}

bool statistics_change(struct repeats before, struct repeats after, double tail,
                       struct change *change)
{
    size_t pairs = before.count * after.count;
    double *steps = calloc(pairs + 1, sizeof *steps), base = 0;
    if (!steps)
        return false;
    /* What is mostly 0 has no multiples, even if its mean is a little more. */
    if (statistics_median(before) > 0)
        for (size_t i = 0; i < before.count; i++)
            base += before.values[i] / (double)before.count;
    /* Noise multiplies times, so they are compared by ratio. Counts of 0 have no ratio. */
    bool by_ratio = is_positive(before) && is_positive(after);
    for (size_t i = 0; i < pairs; i++) {
        double from = before.values[i / after.count], to = after.values[i % after.count];
        steps[i] = share_of(to - from, by_ratio ? from : base);
    }
    array_sort(steps, pairs, sizeof *steps, statistics_order);
    *change = (struct change){median_of_sorted(steps, pairs), NAN, NAN, METHOD_NONE};
    size_t rank = rank_of_end(before.count, after.count, tail);
    if (rank) {
        *change =
            (struct change){change->estimate, steps[rank - 1], steps[pairs - rank], METHOD_RANKS};
    } else if (by_ratio && before.count > 2 && after.count > 2) {
        *change = around(exp(spread_of(after).mean - spread_of(before).mean),
                         welch_margin(before, after, tail), METHOD_T);
        /* Never narrower than the widest that ranks give, which is known to be too narrow. */
        change->low = fmin(change->low, steps[0]);
        change->high = fmax(change->high, steps[pairs - 1]);
    }
    free(steps);
    return true;
}

/* Von Neumann's ratio is near 2 for independent parts, and small for a trend or for phases. */
static bool drifts(struct repeats parts)
{
    double steps = 0;
    for (size_t i = 1; i < parts.count; i++)
        steps += pow(log(parts.values[i] / parts.values[i - 1]), 2) / (double)(parts.count - 1);
    double variance = spread_of(parts).variance;
    return variance > 1e-6 && steps < 0.7 * variance;
}

struct change statistics_block_change(struct repeats before, struct repeats after, double ratio,
                                      double tail)
{
    if (!is_positive(before) || !is_positive(after) || drifts(before) || drifts(after))
        return around(ratio, NAN, METHOD_NONE);
    return around(ratio, welch_margin(before, after, tail), METHOD_BLOCKS);
}

struct change statistics_stated_change(double ratio, double noise, double tail)
{
    return around(ratio, statistics_t_quantile(tail, NORMAL_FREEDOM) * M_SQRT2 * log1p(noise),
                  METHOD_STATED);
}
