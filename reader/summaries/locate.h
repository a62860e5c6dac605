/* Finds one job in a remote archive through the stored summaries, which name each run's files. */
#ifndef READER_SUMMARIES_LOCATE_H
#define READER_SUMMARIES_LOCATE_H

#include "reader/runs/outline.h"

/* As index_select. 1: done. 0: the summaries cannot say which files matter. */
int summaries_locate(const struct js_archive *archive, const struct selection *selection,
                     struct inventory **inventory, struct outlines *outlines,
                     struct js_error *error);

#endif
