/* Fills in the text of a rule for one run. */
#ifndef READER_METRICS_PHRASES_H
#define READER_METRICS_PHRASES_H

#include "reader/metrics/judge.h"

/* NULL if memory ran out. `sbatch`, unless it is NULL, gets the options that the text marks. */
const char *phrases_word(const struct phrase *phrase, const struct job_case *job,
                         struct arena *memory, const char **sbatch);

#endif
