/* Cuts lines into fields. */
#ifndef READER_ACCOUNTING_FIELDS_H
#define READER_ACCOUNTING_FIELDS_H

#include "reader/accounting/reading.h"

enum {
    MOST_FIELDS = 512,
    LONGEST_ROW = 4 << 20
};

struct fields {
    char *items[MOST_FIELDS]; /* in the reading's memory */
    size_t count;
};

/* Cuts at each delimiter outside quotes. If a quoted field goes on in later lines, *line is
 * extended over them. 0, -EINVAL past a limit, or -ENOMEM. */
int fields_split(struct accounting_reading *reading, struct accounting_line *line,
                 const char *delimiter, struct fields *fields, struct js_error *error);

/* Cuts by the runs of dashes in `ruler`. -EINVAL if the line does not fit them. */
int fields_cut(struct accounting_reading *reading, const struct accounting_line *line,
               const struct accounting_line *ruler, struct fields *fields, struct js_error *error);

/* A copy of `count` fields, with the delimiter between them again. NULL without memory. */
char *fields_join(const struct fields *fields, size_t first, size_t count, const char *delimiter,
                  struct arena *memory);

/* Without the spaces around it. */
char *field_trim(char *field);

/* Whether sacct or a scheduler's log uses this delimiter. They never quote. */
bool delimiter_is_native(const char *delimiter);

#endif
