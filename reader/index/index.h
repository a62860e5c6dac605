/* A cache of what scans found. It only ever saves time: answers are the same without it. */
#ifndef READER_INDEX_INDEX_H
#define READER_INDEX_INDEX_H

#include "reader/runs/outline.h"

/* As outlines_select. 1: done. 0: there is no index that can be used. */
int index_select(const struct js_archive *archive, const struct selection *selection,
                 struct inventory **inventory, struct outlines *outlines, struct js_error *error);

/* Whether there is one, and it has been through the archive before. */
bool index_has_files(const struct js_archive *archive);

#endif
