/* Folders, files and lines. */
#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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
    int taken = parser->csv ? gpu_take_row(parser, line) : gpu_take_text(parser, line, length);
    trace->n_records += taken > 0;
    /* The tools end each line of text, and the last number of one that was cut may be too short. */
    if (taken > 0 && was_cut && !parser->csv && text_is_digit(line[length - 1]))
        gpu_note(trace, "lines may have been cut short", parser->file, parser->line, line);
    if (!taken)
        taken = gpu_take_header(parser, line);
    if (!taken)
        gpu_note(trace,
                 parser->csv ? "unknown lines (cells missing, or not whole numbers)"
                             : "unknown lines",
                 parser->file, parser->line, line);
    return trace->out_of_memory ? -ENOMEM : taken < 0 ? taken : 0;
}

static int take_lines(struct gpu_parser *parser, struct lines *lines, struct bytes *joined)
{
    struct gpu_trace *trace = parser->trace;
    for (char *line;;) {
        parser->line++;
        int result = next_line(lines, &line);
        if (result <= 0)
            return result;
        if (++trace->n_lines > GPU_MAX_LINES)
            return -EOVERFLOW;
        if (trace->progress && trace->n_lines % LINES_PER_PROGRESS == 0)
            trace->progress(trace->context, parser->file, trace->n_lines);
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
    else
        snprintf(cause, sizeof cause, "%s",
                 result == -EILSEQ ? "this is UTF-16; save it as UTF-8" : strerror(-result));
    return error_set(error, -result, "%s:%" PRIu64 ": %s", parser->file, parser->line, cause);
}

int gpu_read_stream(struct gpu_trace *trace, FILE *in, const char *name, struct js_error *error)
{
    struct gpu_parser parser = {.trace = trace, .file = arena_strdup(&trace->memory, name)};
    if (!trace->patterns)
        trace->patterns = gpu_patterns_new();
    struct lines lines = {.in = in};
    struct bytes joined = {0};
    int result = parser.file && trace->patterns ? take_lines(&parser, &lines, &joined) : -ENOMEM;
    gpu_record_close(trace, &parser.record);
    gpu_csv_free(parser.csv);
    free(lines.buffer.data);
    free(joined.data);
    if (result == -ENOMEM || trace->out_of_memory)
        return error_no_memory(error);
    return result < 0 ? explain(&parser, result, error) : 0;
}

static int read_file(struct gpu_trace *trace, const char *path, struct js_error *error)
{
    char real[PATH_MAX];
    const char *identity = realpath(path, real) ? real : path;
    if (names_find(&trace->files, identity) >= 0)
        return 0;
    if (names_add(&trace->files, identity) < 0)
        return error_no_memory(error);
    if (text_ends(path, "sysinfo.txt")) {
        trace->system_file = arena_strdup(&trace->memory, path);
        return trace->system_file ? 0 : error_no_memory(error);
    }
    FILE *in = fopen(path, "re");
    if (!in)
        return error_from_errno(error, path);
    int result = gpu_read_stream(trace, in, path, error);
    fclose(in);
    return result;
}

/* rocprof leaves each process's PID_name.txt beside the name.txt that holds them all. */
static bool is_part_of_another(const char *folder, const char *name)
{
    size_t digits = strspn(name, "0123456789");
    char whole[PATH_MAX];
    struct stat status;
    return digits && name[digits] == '_' && text_ends(name, ".txt") &&
           snprintf(whole, sizeof whole, "%s/%s", folder, name + digits + 1) < PATH_MAX &&
           stat(whole, &status) == 0 && status.st_size;
}

static int read_folder(struct gpu_trace *trace, const char *folder, int depth,
                       struct js_error *error);

static int read_entry(struct gpu_trace *trace, const char *folder, const char *name, int depth,
                      struct js_error *error)
{
    char path[PATH_MAX];
    struct stat status;
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX)
        return error_set(error, ENAMETOOLONG, "%s: a name in it is too long", folder);
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_folder(trace, path, depth + 1, error);
    if ((!text_ends(name, ".txt") && !text_ends(name, ".csv")) || is_part_of_another(folder, name))
        return 0;
    if (stat(path, &status) < 0)
        return error_from_errno(error, path);
    return S_ISREG(status.st_mode) ? read_file(trace, path, error) : 0;
}

static int read_folder(struct gpu_trace *trace, const char *folder, int depth,
                       struct js_error *error)
{
    if (depth > GPU_MAX_DEPTH)
        return error_set(error, ELOOP, "%s: past the limit of %d folders deep", folder,
                         GPU_MAX_DEPTH);
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort), result = 0;
    if (count < 0)
        return error_from_errno(error, folder);
    for (int i = 0; i < count; i++) {
        if (!result && entries[i]->d_name[0] != '.')
            result = read_entry(trace, folder, entries[i]->d_name, depth, error);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int gpu_read_path(struct gpu_trace *trace, const char *path, struct js_error *error)
{
    struct stat status;
    if (text_equal(path, "-"))
        return gpu_read_stream(trace, stdin, "standard input", error);
    if (stat(path, &status) < 0)
        return error_from_errno(error, path);
    return S_ISDIR(status.st_mode) ? read_folder(trace, path, 0, error)
                                   : read_file(trace, path, error);
}
