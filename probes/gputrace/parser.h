/* The state of reading one file. Each line is known by its shape, whatever the file's name. */
#ifndef PROBES_GPUTRACE_PARSER_H
#define PROBES_GPUTRACE_PARSER_H

#include "base/file.h"
#include "probes/gputrace/dispatch.h"

struct gpu_parser {
    struct gpu_trace *trace;
    const char *file;
    const char *report; /* the line in which nsys stats last said what follows, or NULL */
    uint64_t line;
    struct gpu_record record;
    struct gpu_csv *csv; /* after a CSV header */
};

/* These read a whole file. `in` is NULL for a database that can be opened by its name. */
int gpu_read_lines(struct gpu_parser *parser, FILE *in, struct js_error *error);
int gpu_read_json(struct gpu_parser *parser, FILE *in, struct js_error *error);
int gpu_read_sqlite(struct gpu_parser *parser, FILE *in, struct js_error *error);

/* Of a line or a record. False past the limit. */
bool gpu_count_line(const struct gpu_parser *parser);

/* A table that comes as cells, under the titles that a CSV would have. False if those are of no
 * known layout. A row that cannot be understood is noted; the result is 0 or -errno. */
bool gpu_take_titles(struct gpu_parser *parser, const char *const *titles, size_t count);
int gpu_take_cells(struct gpu_parser *parser, const char *const *cells);

/* These return 1 if they took the line, 0 if it has another shape, or -E2BIG. */
int gpu_take_text(struct gpu_parser *parser, const char *line, size_t length);
int gpu_take_header(struct gpu_parser *parser, const char *line);
int gpu_take_row(struct gpu_parser *parser, const char *line);

/* Whether a row goes on in the next line, given whether it did before this one. */
bool gpu_row_goes_on(const struct gpu_csv *csv, const char *line, bool in_quotes);

struct gpu_patterns *gpu_patterns_new(void);
void gpu_patterns_free(struct gpu_patterns *patterns);
void gpu_csv_free(struct gpu_csv *csv);

#endif
