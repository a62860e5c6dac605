#include "reader/accounting/fields.h"

#include "base/text.h"

enum {
    LONGEST_QUOTE = 1 << 20
};

bool delimiter_is_native(const char *delimiter)
{
    return delimiter[1] || !strchr(",;\t", *delimiter);
}

char *field_trim(char *field)
{
    static const char no_break_space[] = "\u00a0";
    while (*field == ' ' || *field == '\t' || text_starts(field, no_break_space))
        field += *field == *no_break_space ? 2 : 1;
    char *end = field + strlen(field);
    while (end > field && (end[-1] == ' ' || end[-1] == '\t' || text_ends(field, no_break_space))) {
        end -= end[-1] == no_break_space[1] ? 2 : 1;
        *end = '\0';
    }
    return field;
}

/* If a whole quoted field starts at `at`, where it ends; otherwise NULL. */
static const char *end_of_quoted(struct accounting_reading *reading, const char *at,
                                 const char *limit, const char *delimiter)
{
    if (*at != '"')
        return NULL;
    limit = limit - at > LONGEST_QUOTE ? at + LONGEST_QUOTE : limit;
    for (at++; at < limit && (at = memchr(at, '"', (size_t)(limit - at))); at += 2)
        if (at[1] != '"')
            return strchr("\r\n", at[1]) || text_starts(at + 1, delimiter) ? at + 1 : NULL;
    reading->is_unfinished |= limit == reading->end;
    return NULL;
}

/* sacct leaves a name's own quotes as they are. So with its delimiter, quotes count only where the
 * row starts with one, or a spreadsheet would have needed them. */
static const char *end_of_quoted_field(struct accounting_reading *reading,
                                       const struct accounting_line *line, const char *at,
                                       const char *delimiter)
{
    if (reading->delimiter)
        return NULL;
    if (!delimiter_is_native(delimiter) || *line->start == '"')
        return end_of_quoted(reading, at, reading->end, delimiter);
    const char *end = end_of_quoted(reading, at, line->end, delimiter);
    size_t inside = end ? (size_t)(end - at - 2) : 0;
    return end && (memchr(at + 1, *delimiter, inside) || memchr(at + 1, '"', inside)) ? end : NULL;
}

static char *copy_field(struct arena *memory, const char *start, const char *end, bool quoted)
{
    char *field = arena_alloc(memory, (size_t)(end - start) + 1, 1), *out = field;
    for (const char *at = start + quoted; field && at < end - quoted; at++) {
        if ((*at == '\r' && at[1] == '\n') || (quoted && *at == '"'))
            at++;
        *out++ = *at;
    }
    return field;
}

static int check_line(const struct accounting_line *line, struct js_error *error)
{
    if (line->end - line->start > LONGEST_ROW)
        return error_set(error, EINVAL, "it is over %d MiB long", LONGEST_ROW >> 20);
    if (memchr(line->start, '\0', (size_t)(line->end - line->start)))
        return error_set(error, EINVAL, "it holds zero bytes");
    return 0;
}

static int add_field(struct fields *fields, char *field, struct js_error *error)
{
    if (!field)
        return error_no_memory(error);
    if (fields->count == MOST_FIELDS)
        return error_set(error, EINVAL, "it has over %d fields", MOST_FIELDS);
    fields->items[fields->count++] = field;
    return 0;
}

int fields_split(struct accounting_reading *reading, struct accounting_line *line,
                 const char *delimiter, struct fields *fields, struct js_error *error)
{
    size_t length = strlen(delimiter);
    int result = check_line(line, error);
    fields->count = 0;
    for (const char *at = line->start; !result && at <= line->end;) {
        const char *opening = at + strspn(at, " ");
        const char *end = end_of_quoted_field(reading, line, opening, delimiter);
        bool quoted = end;
        const char *start = line->start;
        while (quoted && line->end < end && reading_next_line(reading, line))
            line->start = start;
        if (!quoted && !(end = memmem(at, (size_t)(line->end - at), delimiter, length)))
            end = line->end;
        result = add_field(fields, copy_field(&reading->memory, quoted ? opening : at, end, quoted),
                           error);
        at = end + length;
    }
    return result;
}

char *fields_join(const struct fields *fields, size_t first, size_t count, const char *delimiter,
                  struct arena *memory)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(fields->items[first + i]) + (i ? strlen(delimiter) : 0);
    char *joined = arena_alloc(memory, size, 1), *end = joined;
    for (size_t i = 0; joined && i < count; i++)
        end = stpcpy(i ? stpcpy(end, delimiter) : end, fields->items[first + i]);
    return joined;
}

int fields_cut(struct accounting_reading *reading, const struct accounting_line *line,
               const struct accounting_line *ruler, struct fields *fields, struct js_error *error)
{
    int result = check_line(line, error);
    const char *text = copy_field(&reading->memory, line->start, line->end, false);
    if (!text)
        return error_no_memory(error);
    size_t length = strlen(text), at = strspn(ruler->start, " ");
    fields->count = 0;
    while (!result && ruler->start + at < ruler->end) {
        size_t width = strspn(ruler->start + at, "-");
        size_t first = at < length ? at : length, last = at + width < length ? at + width : length;
        if (last < length && text[last] != ' ')
            return error_set(error, EINVAL, "it does not fit the columns of the header");
        char *field = arena_strndup(&reading->memory, text + first, last - first);
        result = add_field(fields, field ? field_trim(field) : NULL, error);
        at += width + strspn(ruler->start + at + width, " ");
    }
    return result;
}
