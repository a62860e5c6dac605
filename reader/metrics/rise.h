/* Whether a level, such as the memory in use, rose steadily for most of a run. */
#ifndef READER_METRICS_RISE_H
#define READER_METRICS_RISE_H

#include "reader/metrics/figures.h"

/* Its latest rate, per second, if it did; else 0. A level that came to rest did not, nor did one
 * that rose in a few leaps. It may have fallen at the end, as when a program exits. */
double course_rise(struct course course);

#endif
