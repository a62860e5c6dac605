#ifndef BASE_MEDIAN_H
#define BASE_MEDIAN_H

#include <stddef.h>

/* For normal noise: its standard deviation, over the median of the distances from the median. */
#define SIGMAS_PER_MAD 1.4826

/* It sorts the values, of which none may be NaN. NaN if there are none. */
double median_of(double *values, size_t count);

#endif
