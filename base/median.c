#include "base/median.h"

#include <math.h>

#include "base/array.h"

static int by_value(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

double median_of(double *values, size_t count)
{
    array_sort(values, count, sizeof *values, by_value);
    return count ? values[(count - 1) / 2] / 2 + values[count / 2] / 2 : NAN;
}
