/* A table as a viewer may see it. */
#ifndef READER_SERIES_CENSOR_H
#define READER_SERIES_CENSOR_H

#include "reader/core/allowed.h"
#include "reader/series/table.h"

/* If an aligned table has devices that may not be named, this gives it `censored`: a table in which
 * they are added up as one. 0 or -errno. */
int censor_table(struct js_table *table, const struct allowed *allowed, struct js_error *error);

#endif
