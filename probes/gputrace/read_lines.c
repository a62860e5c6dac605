/* Files of text and CSV, a line at a time. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "probes/gputrace/parser.h"

enum {
    BLOCK = 256 << 10,
    LINES_PER_PROGRESS = 65536
};

struct lines {
    FILE *in;
    struct bytes buffer;
    size_t next;
    bool ended, after_return;
    bool was_cut; /* the last line had no end */
};

static int refill(struct lines *lines)
{
    size_t kept = lines->buffer.size - lines->next;
    if (kept > GPU_MAX_LINE)
        return -EFBIG;
    if (bytes_reserve(&lines->buffer, lines->next + kept + BLOCK) < 0)
        return -ENOMEM;
    memmove(lines->buffer.data, lines->buffer.data + lines->next, kept);
    size_t got = fread(lines->buffer.data + kept, 1, BLOCK, lines->in);
    if (ferror(lines->in))
        return errno > 0 ? -errno : -EIO;
    /* A crash leaves zeros, which must not hide the rest of a line. */
    char *end = lines->buffer.data + kept + got;
    for (char *at = end - got; (at = memchr(at, 0, (size_t)(end - at)));)
        *at = '\x1a';
    bytes_finish(&lines->buffer, kept + got);
    lines->next = 0;
    lines->ended = !got;
    return 0;
}

/* 1, 0 at the end, or -errno. A line ends in LF, CR or both. */
static int next_line(struct lines *lines, char **line)
{
    for (;;) {
        if (lines->next < lines->buffer.size) {
            *line = lines->buffer.data + lines->next;
            size_t length = strcspn(*line, "\r\n");
            char end = (*line)[length];
            if (end || lines->ended) {
                bool is_second_half = lines->after_return && !length && end == '\n';
                lines->after_return = end == '\r';
                lines->was_cut = !end;
                lines->next += length + (end != 0);
                (*line)[length] = '\0';
                if (is_second_half)
                    continue;
                return length > GPU_MAX_LINE ? -EFBIG : 1;
            }
        } else if (lines->ended) {
            return 0;
        }
        int result = refill(lines);
        if (result < 0)
            return result;
    }
}

/* Gathers the lines of a CSV row that has a line break in quotes. */
static int join_row(struct gpu_parser *parser, struct lines *lines, char **line,
                    struct bytes *joined)
{
    int more = 1;
    bool goes_on = true;
    for (size_t size = 0, n = 0; more > 0; n++) {
        size_t length = strlen(*line);
        if (size + length > GPU_MAX_LINE)
            return -EFBIG;
        if (bytes_reserve(joined, size + length + 1) < 0)
            return -ENOMEM;
        size += (size_t)sprintf(joined->data + size, "%s%s", n ? "\n" : "", *line);
        if (!goes_on)
            break;
        more = next_line(lines, line);
        parser->line += more > 0;
        goes_on = more > 0 && gpu_row_goes_on(parser->csv, *line, true);
    }
    *line = joined->data;
    return more < 0 ? more : 0;
}

static int take_line(struct gpu_parser *parser, char *line, bool was_cut)
{
    struct gpu_trace *trace = parser->trace;
    size_t length = strlen(line);
    while (length && (line[length - 1] == ' ' || (line[length - 1] == '\t' && !parser->csv)))
        line[--length] = '\0';
    if (!line[strspn(line, parser->csv ? " \t,;\"" : " \t")])
        return 0;
    if (text_starts(line, "Processing [") && text_ends(line, ".py]...")) {
        parser->report = gpu_text(trace, gpu_intern(trace, line));
        return 0;
    }
    int taken = parser->csv ? gpu_take_row(parser, line) : gpu_take_text(parser, line, length);
    trace->n_records += taken > 0;
    /* The tools end each line of text, and the last number of one that was cut may be too short. */
    if (taken > 0 && was_cut && !parser->csv && text_is_digit(line[length - 1]))
        gpu_note(trace, "lines may have been cut short", parser->file, parser->line, line);
    if (!taken)
        taken = gpu_take_header(parser, line);
    if (!taken && strstr(line, "  Total Time (ns)  "))
        return -ENOTSUP;
    if (!taken)
        gpu_note(trace,
                 parser->csv ? "unknown lines (cells missing, or not whole numbers)"
                             : "unknown lines",
                 parser->file, parser->line, line);
    return trace->out_of_memory ? -ENOMEM : taken < 0 ? taken : 0;
}

bool gpu_count_line(const struct gpu_parser *parser)
{
    struct gpu_trace *trace = parser->trace;
    if (++trace->n_lines % LINES_PER_PROGRESS == 0 && trace->progress)
        trace->progress(trace->context, parser->file, trace->n_lines);
    return trace->n_lines <= GPU_MAX_LINES;
}

static int take_lines(struct gpu_parser *parser, struct lines *lines, struct bytes *joined)
{
    for (char *line;;) {
        parser->line++;
        int result = next_line(lines, &line);
        if (result <= 0)
            return result;
        if (!gpu_count_line(parser))
            return -EOVERFLOW;
        if (parser->line == 1 && (text_starts(line, "\xff\xfe") || text_starts(line, "\xfe\xff")))
            return -EILSEQ;
        line += text_starts(line, "\xef\xbb\xbf") ? 3 : 0;
        if (parser->csv && gpu_row_goes_on(parser->csv, line, false) &&
            (result = join_row(parser, lines, &line, joined)) < 0)
            return result;
        if ((result = take_line(parser, line, lines->was_cut)) < 0)
            return result;
    }
}

static int explain(const struct gpu_parser *parser, int result, struct js_error *error)
{
    char cause[160];
    if (result == -EFBIG)
        snprintf(cause, sizeof cause, "a line is longer than the limit of %d bytes", GPU_MAX_LINE);
    else if (result == -E2BIG)
        snprintf(cause, sizeof cause, "past the limit of %d columns, or of %d bytes in one's name",
                 GPU_MAX_COLUMNS, GPU_MAX_COLUMN_NAME);
    else if (result == -EOVERFLOW)
        snprintf(cause, sizeof cause, "past the limit of %d lines", GPU_MAX_LINES);
    else if (result == -ENOTSUP)
        snprintf(cause, sizeof cause,
                 "this table of nsys stats has its names cut short; add --format csv, or give the "
                 ".sqlite file that it made");
    else
        snprintf(cause, sizeof cause, "%s",
                 result == -EILSEQ ? "this is UTF-16; save it as UTF-8" : strerror(-result));
    return error_set(error, -result, "%s:%" PRIu64 ": %s", parser->file, parser->line, cause);
}

int gpu_read_lines(struct gpu_parser *parser, FILE *in, struct js_error *error)
{
    struct gpu_trace *trace = parser->trace;
    if (!trace->patterns)
        trace->patterns = gpu_patterns_new();
    struct lines lines = {.in = in};
    struct bytes joined = {0};
    int result = trace->patterns ? take_lines(parser, &lines, &joined) : -ENOMEM;
    free(lines.buffer.data);
    free(joined.data);
    if (result == -ENOMEM)
        return error_no_memory(error);
    return result < 0 ? explain(parser, result, error) : 0;
}
