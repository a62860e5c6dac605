/* The schema lines and value lines of a TACC Stats file. A line is [start, end), without its
 * line ending, and at least 8 readable bytes follow it. */
#ifndef READER_INPUT_TACC_TYPES_H
#define READER_INPUT_TACC_TYPES_H

#include "base/names.h"
#include "record/rows.h"

/* A zeroed one is empty. */
struct tacc_types {
    struct names names;
    ARRAY(struct rec_rows *) tables; /* by the number of their name */
    ARRAY(unsigned) checked;         /* each table's revision when its devices were last checked */
    ARRAY(uint64_t) numbers;
    struct arena memory, scratch;
    size_t last_table;  /* lines of one type come together */
    bool has_sentinels; /* a value such as -2 says why the key was not read */
    char fault[320];    /* why the last line was refused */
};

/* These return 0, -ENOMEM, or -EBADMSG with `fault` set. In an export, `bounds` and `states`
 * have a character for each key; otherwise they are "". */
int tacc_types_declare(struct tacc_types *types, const char *start, const char *end,
                       const char *bounds);
int tacc_types_add_row(struct tacc_types *types, const char *start, const char *end,
                       const char *states);

/* Ends the tables that have rows. A device that appears twice is the fault; its first row counts.
 */
int tacc_types_end_record(struct tacc_types *types);

void tacc_types_free(struct tacc_types *types);

#endif
