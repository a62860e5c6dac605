/* A summary's metrics, findings and quality as a blob, which the index keeps for runs that ended.
 */
#ifndef READER_INDEX_BRIEF_H
#define READER_INDEX_BRIEF_H

#include "base/file.h"
#include "jobstats.h"

/* Sets the zeroed blob, from the index or from the run's samples. */
int brief_get(struct js_run *run, struct bytes *blob, struct js_error *error);
int brief_open(struct js_run *run, const void *blob, size_t size, struct js_summary **summary,
               struct js_error *error);

#endif
