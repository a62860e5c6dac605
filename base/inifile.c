#include "base/inifile.h"

#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"

/* inih would split a longer line, and cut a longer section name, without a word. */
enum {
    LONGEST_LINE = 190,
    LONGEST_SECTION = 49,
    LONGEST_VALUE = 4096,
    LARGEST_FILE = 4 << 20
};

struct ini_parse {
    const char *next;
    struct ini_entry entry;
    ini_entry_fn *take;
    void *context;
    struct js_error *error;
    int result;
};

static size_t trimmed_length(const char *line, size_t length)
{
    while (length &&
           (line[length - 1] == ' ' || line[length - 1] == '\t' || line[length - 1] == '\r'))
        length--;
    return length;
}

/* The next line without the space around it. It ends in LF, CR LF or CR. */
static const char *take_line(struct ini_parse *parse, size_t *length)
{
    const char *line = parse->next + strspn(parse->next, " \t");
    const char *end = line + strcspn(line, "\r\n");
    end += end[0] == '\r' && end[1] == '\n';
    parse->next = *end ? end + 1 : end;
    parse->entry.line++;
    *length = trimmed_length(line, (size_t)(end - line));
    return line;
}

static char *feed_line(char *out, int room, void *stream)
{
    struct ini_parse *parse = stream;
    if (!*parse->next || parse->result)
        return NULL;
    size_t length;
    const char *line = take_line(parse, &length);
    if (*line == '#' || *line == ';')
        length = 0;
    if (*line == '[')
        parse->entry.opens_section = true;
    size_t longest = *line == '[' ? LONGEST_SECTION + 2 : LONGEST_LINE;
    size_t counted = *line == '[' ? strcspn(line, "]\n") + 1 : length;
    if (counted > longest || length + 2 > (size_t)room) {
        parse->result = error_set(parse->error, EINVAL, "%s:%d: the line is over %zu characters%s",
                                  parse->entry.file, parse->entry.line, longest,
                                  *line == '[' ? "" : "; break it with a backslash");
        return NULL;
    }
    memcpy(out, line, length);
    out[length] = '\n';
    out[length + 1] = '\0';
    return out;
}

static int join_lines(struct ini_parse *parse, const char *value, char joined[LONGEST_VALUE])
{
    size_t used = 0, length = strlen(value);
    for (;;) {
        if (used + length >= LONGEST_VALUE)
            return error_set(parse->error, EINVAL, "the value is over %d characters",
                             LONGEST_VALUE - 1);
        memcpy(joined + used, value, length);
        used += length;
        if (!length || joined[used - 1] != '\\')
            break;
        used--;
        value = take_line(parse, &length);
    }
    joined[used] = '\0';
    return 0;
}

/* Left in, a comment or quotes would change a path or a pattern without a word. */
static const char *bare_value(char *value)
{
    const char *hash = strchr(value, '#');
    while (hash && hash > value && hash[-1] != ' ' && hash[-1] != '\t')
        hash = strchr(hash + 1, '#');
    size_t length = hash ? (size_t)(hash - value) : strlen(value);
    length = trimmed_length(value, length);
    value[length] = '\0';
    if (*value != '"' || strchr(value + 1, '"') != value + length - 1)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static int handle_entry(void *user, const char *section, const char *name, const char *value)
{
    struct ini_parse *parse = user;
    char joined[LONGEST_VALUE];
    struct ini_entry entry = parse->entry;
    entry.section = section;
    entry.name = name;
    parse->entry.opens_section = false;
    parse->result = join_lines(parse, value, joined);
    if (!parse->result) {
        entry.value = bare_value(joined);
        parse->result = parse->take(parse->context, &entry, parse->error);
    }
    if (parse->result)
        error_format(parse->error, -parse->result, "%s:%d: %s: %s", entry.file, entry.line, name,
                     parse->error->message);
    return 1;
}

/* inih counts the lines that it was fed, which leaves out continuations. */
static int true_line(const char *text, int fed_line)
{
    struct ini_parse parse = {.next = text};
    for (int fed = 1; fed < fed_line && *parse.next; fed++) {
        size_t length;
        const char *line = take_line(&parse, &length);
        while (length && *line != '#' && *line != ';' && line[length - 1] == '\\')
            line = take_line(&parse, &length);
    }
    return parse.entry.line + 1;
}

int inifile_parse(const char *file, const char *text, ini_entry_fn *take, void *context,
                  struct js_error *error)
{
    struct js_error unwanted;
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    struct ini_parse parse = {.next = text,
                              .entry = {.file = file},
                              .take = take,
                              .context = context,
                              .error = error ? error : &unwanted};
    int bad_line = ini_parse_stream(feed_line, &parse, handle_entry, &parse);
    if (bad_line > 0)
        return error_set(error, EINVAL, "%s:%d: expected [section] or key = value", file,
                         true_line(text, bad_line));
    return bad_line < 0 ? error_no_memory(error) : parse.result;
}

int inifile_read(const char *path, ini_entry_fn *take, void *context, struct js_error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3))
        return 0;
    struct bytes text = {0};
    int result = file_read_text(path, LARGEST_FILE, &text, error);
    if (!result)
        result = inifile_parse(path, text.data, take, context, error);
    free(text.data);
    return result;
}
