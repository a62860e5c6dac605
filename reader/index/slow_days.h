/* Which nodes were slow on each day that has been asked about. A survey reads weeks of runs, so a
 * handle keeps the answers for a few minutes, for all the runs that it compares meanwhile. */
#ifndef READER_INDEX_SLOW_DAYS_H
#define READER_INDEX_SLOW_DAYS_H

#include "reader/index/slow_nodes.h"

struct slow_days *slow_days_new(void);
void slow_days_free(struct slow_days *days);

/* Gives `take` the first evidence of each node that was slow at the end of the time's day, and had
 * become so by that time. False from it means that memory ran out. */
void slow_days_find(struct index *index, const struct view *view, int64_t time,
                    bool (*take)(void *context, const char *host, double ratio,
                                 const char *message),
                    void *context);

#endif
