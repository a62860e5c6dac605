#include "render/page/outliers.h"

#include <math.h>

#include "base/array.h"

/* A host stands out if its root mean square distance from the median host is over this share of the
 * usual level, and so many times the distance that is usual. */
#define OUTLYING_SHARE 0.1
#define OUTLYING_DISTANCES 3

/* Idle hosts differ only by noise. */
#define LEAST_RATIO 0.5

enum {
    FEWEST_HOSTS = 3
};

static int by_value(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

static double median_of(double *values, size_t count)
{
    array_sort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Adds up the squares of the distances, and returns the usual level. A host that has no value while
 * most do counts as 0. */
static double measure(const float *cells, size_t n_hosts, const struct columns *columns,
                      double *squares, double *scratch)
{
    double level = 0;
    for (size_t column = 0; column < columns->count; column++) {
        size_t count = 0;
        for (size_t host = 0; host < n_hosts; host++)
            count += !isnan(scratch[count] = cells[host * columns->count + column]);
        if (2 * count <= n_hosts)
            continue;
        double median = median_of(scratch, count),
               share = columns_share(columns, column + 1) - columns_share(columns, column);
        level += share * median * median;
        for (size_t host = 0; host < n_hosts; host++) {
            double value = cells[host * columns->count + column];
            double distance = isnan(value) ? median : value - median;
            squares[host] += share * distance * distance;
        }
    }
    return sqrt(level);
}

bool find_outlying_hosts(const float *cells, size_t n_hosts, const struct columns *columns,
                         bool is_ratio, struct arena *memory, struct outlying_hosts *found)
{
    *found = (struct outlying_hosts){0};
    if (n_hosts < FEWEST_HOSTS)
        return true;
    double *squares = arena_alloc(memory, 2 * n_hosts, sizeof *squares);
    if (!squares)
        return false;
    double *scratch = squares + n_hosts, level = measure(cells, n_hosts, columns, squares, scratch);
    for (size_t host = 0; host < n_hosts; host++)
        scratch[host] = sqrt(squares[host]);
    double limit = fmax(OUTLYING_SHARE * (is_ratio ? fmax(level, LEAST_RATIO) : level),
                        OUTLYING_DISTANCES * median_of(scratch, n_hosts));
    for (size_t host = 0; host < n_hosts; host++) {
        if (!(sqrt(squares[host]) > limit))
            continue;
        size_t place = found->count < MOST_OUTLIERS ? found->count : MOST_OUTLIERS;
        for (; place && squares[found->worst[place - 1]] < squares[host]; place--)
            if (place < MOST_OUTLIERS)
                found->worst[place] = found->worst[place - 1];
        if (place < MOST_OUTLIERS)
            found->worst[place] = host;
        found->count++;
    }
    return true;
}
