/* A step's samples, made from its job's. They start and end when the step did, and their type `job`
 * holds the step's own use, so that metrics and rules serve a step as they do a job. */
#ifndef READER_SERIES_STEP_SAMPLES_H
#define READER_SERIES_STEP_SAMPLES_H

#include "reader/series/timeline.h"

/* Looks for step->id in the rows of its job. If it is there, it fills in the rest of *step, and
 * narrows the span to it. */
bool step_narrow_span(const struct timeline *job, struct span_step *step, struct span *span);

/* What must be read of files, for this to be shown of a step. */
struct wanted step_wanted(struct wanted wanted);

/* As timeline_add, for a span that has a step. */
bool step_add_samples(struct timeline *timeline, struct chunk *chunk, struct instant first,
                      struct instant last);

#endif
