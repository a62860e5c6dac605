/* From a raw table to one in units: correction, scaling for multiplexing, and weighted sums. */
#ifndef READER_SERIES_DERIVE_H
#define READER_SERIES_DERIVE_H

#include "reader/series/table.h"
#include "record/catalog.h"

/* Adds a column for each sum that the columns' facts name. `known` may be NULL. 0 or -ENOMEM. */
int add_sum_columns(struct js_table *table, const struct catalog_type *known);

/* Rewrites a gathered table in place, and makes its series. 0 or -ENOMEM. */
int derive_table(struct js_table *table, int64_t interval);

#endif
