/* Collects one type from a timeline's rows into a table. */
#ifndef READER_SERIES_GATHER_H
#define READER_SERIES_GATHER_H

#include "reader/series/align.h"

struct type_names {
    ARRAY(const char *) list; /* by name */
};

/* Adds the types that the rows show. It borrows their names. False if memory ran out. */
bool gather_types(const struct js_archive *archive, struct timeline *timeline,
                  struct type_names *types);

struct table_request {
    const struct js_archive *archive;
    const struct timeline *timeline;
    struct wanted wanted;
    struct margins margins;
    const struct alignment *alignment;
    struct carry *carry; /* NULL unless it is a window */
    struct key_choice choice;
};

/* The table has only the job's own devices, and is corrected, derived and aligned. It borrows from
 * all of the request. If the timeline has a page file, a large table lies there. */
int gather_table(const struct table_request *request, struct js_table **table,
                 struct js_error *error);

#endif
