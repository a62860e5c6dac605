/* Fills in the text of a rule for one run. */
#ifndef READER_METRICS_PHRASES_H
#define READER_METRICS_PHRASES_H

#include "base/quantity.h"
#include "reader/metrics/judge.h"

/* The unit is a metric's, or "mem" or "time" for an amount to ask for, as sbatch takes it. */
struct spelt spell_figure(double value, const char *unit);

/* NULL if memory ran out. `sbatch`, unless it is NULL, gets the options that the text marks. */
const char *phrases_word(const struct phrase *phrase, const struct job_case *job,
                         struct arena *memory, const char **sbatch);

#endif
