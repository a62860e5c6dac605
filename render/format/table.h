/* Rows of typed cells, written as aligned text, CSV, or a JSON object a line. */
#ifndef RENDER_FORMAT_TABLE_H
#define RENDER_FORMAT_TABLE_H

#include <stdio.h>

#include "base/arena.h"
#include "base/array.h"
#include "render/format/json.h"

enum format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON
};

enum cell_kind {
    CELL_ABSENT,
    CELL_TEXT,
    CELL_COUNT,
    CELL_NUMBER,
    CELL_QUANTITY,
    CELL_TIME,
    CELL_DURATION,
    CELL_NANOSECONDS
};

struct cell {
    enum cell_kind kind;
    const char *text; /* or a quantity's unit */
    union {
        uint64_t count;
        double number;
        int64_t nanoseconds;
    };
};

struct cell cell_text(const char *text); /* NULL is absent */
struct cell cell_count(uint64_t count);
struct cell cell_number(double number);                     /* NaN is absent */
struct cell cell_quantity(double number, const char *unit); /* in text, rounded and with its unit */
struct cell cell_time(int64_t nanoseconds);                 /* epoch seconds; in text, local time */
struct cell cell_duration(int64_t nanoseconds); /* seconds; in text, hours and minutes */
struct cell cell_nanoseconds(uint64_t count);   /* exact; in text, rounded, from ns to s */

void cell_write_json(struct json *json, const char *key, const struct cell *cell);

enum {
    TABLE_MAX_COLUMNS = 64
};

struct table {
    FILE *out;
    enum format format;
    const char *const *columns;
    size_t n_columns;

    /* For text: the first rows are held back to find the columns' widths. */
    bool has_started; /* the header is written, or is not wanted */
    size_t widths[TABLE_MAX_COLUMNS];
    bool right_aligned[TABLE_MAX_COLUMNS];
    ARRAY(const char *) held;
    struct arena memory;
};

/* `columns` ends with NULL. Nothing is written before the first row, or table_finish. */
struct table table_start(FILE *out, enum format format, const char *const *columns);
void table_add(struct table *table, const struct cell *cells);
void table_finish(struct table *table);

/* Ends a table without writing what has not been written yet. */
void table_abandon(struct table *table);

/* One field of CSV, which a spreadsheet will take as text. */
void csv_write_text(FILE *out, const char *text);
void csv_write_quoted(FILE *out, const char *text); /* even if it need not be */

#endif
