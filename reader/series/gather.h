/* Collects one type from a timeline's samples into a raw table. */
#ifndef READER_SERIES_GATHER_H
#define READER_SERIES_GATHER_H

#include "reader/series/table.h"
#include "reader/series/timeline.h"

/* The table has a row for each sample, raw states, only the job's own devices, and empty columns
 * for the sums. It borrows from the timeline, the archive and `wanted`. */
int gather_table(const struct js_archive *archive, const struct timeline *timeline,
                 struct wanted wanted, struct js_table **table, struct js_error *error);

#endif
