/* The whole of matching: samples, accounting and stored summaries into runs. */
#ifndef READER_SUMMARIES_MATCH_H
#define READER_SUMMARIES_MATCH_H

#include "reader/runs/match.h"
#include "reader/summaries/days.h"

/* As runs_match, for accounting that is not merged yet. The runs are in order, and have their
 * problems and their stored summaries. Where files that a summary rests on are gone, it takes the
 * place of what is left. */
bool runs_match_with_summaries(const struct js_archive *archive, struct matching *matching,
                               struct entries *entries);

/* The warning for a pruned run after such a change. NULL if memory ran out. */
const char *summary_too_old(const char *job, const char *change, struct arena *memory);

#endif
