/* Makes the series of a surveyed table: all at once, or if it is large, a few devices at a time. */
#ifndef READER_SERIES_SLICES_H
#define READER_SERIES_SLICES_H

#include "reader/series/gather.h"
#include "reader/series/survey.h"

int make_all_series(const struct table_request *request, const struct survey *survey,
                    struct js_error *error);

#endif
