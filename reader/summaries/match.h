/* Joins stored summaries to the runs that samples and accounting give. */
#ifndef READER_SUMMARIES_MATCH_H
#define READER_SUMMARIES_MATCH_H

#include "reader/summaries/days.h"

/* Gives each selected run its stored summary. Where some or all of a summarized run's samples are
 * gone, the summary takes the place of what is left. Problems go to the inventory's ledger. */
int outlines_join_summaries(const struct selection *selection, struct inventory *inventory,
                            struct outlines *outlines, struct js_error *error);

#endif
