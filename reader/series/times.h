#ifndef READER_SERIES_TIMES_H
#define READER_SERIES_TIMES_H

#include "jobstats.h"

/* Those of JS_ALIGN_LINEAR for a run of several hosts. The caller frees them. */
int linear_times(const struct js_run_info *run, int64_t **times, size_t *count,
                 struct js_error *error);

#endif
