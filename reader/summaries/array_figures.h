/* The part of a summary's encoding that only an array has. */
#ifndef READER_SUMMARIES_ARRAY_FIGURES_H
#define READER_SUMMARIES_ARRAY_FIGURES_H

#include "reader/metrics/summary.h"
#include "reader/summaries/maps.h"

/* Writes the member "array". */
void array_figures_write(struct map_writer *out, const struct array_figures *array);

/* After the metrics, to which it gives their min, median and max. */
void array_figures_read(struct unpack *in, struct fields map, struct js_summary *summary);

#endif
