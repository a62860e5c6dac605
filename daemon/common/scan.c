#include "daemon/common/scan.h"

bool scan_u64(const char **at, uint64_t *value)
{
    const char *first = scan_blanks(*at), *next = first;
    uint64_t sum = 0;
    for (; *next >= '0' && *next <= '9'; next++)
        if (__builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, (unsigned)(*next - '0'), &sum))
            return false;
    if (next == first)
        return false;
    *value = sum;
    *at = next;
    return true;
}

static const char *word_end(const char *at, char stop)
{
    while (*at && *at != ' ' && *at != '\t' && *at != '\n' && *at != stop)
        at++;
    return at;
}

bool scan_word(const char **at, char stop, char *out, size_t size)
{
    const char *first = scan_blanks(*at), *end = word_end(first, stop);
    size_t length = (size_t)(end - first);
    if (!length || length >= size)
        return false;
    memcpy(out, first, length);
    out[length] = '\0';
    *at = end;
    return true;
}

size_t scan_columns(const char **at, struct rec_row row, size_t first, size_t count)
{
    size_t taken = 0;
    for (uint64_t value; taken < count && scan_u64(at, &value); taken++)
        rec_row_set(row, first + taken, value);
    return taken;
}

static const char *skip_words(const char *at, unsigned count)
{
    while (count--)
        at = scan_blanks(word_end(at, ' '));
    return at;
}

/* True if the line has this name, even if its value is unreadable. */
static bool take_value(const char *line, const char *name, struct rec_row row, size_t key)
{
    for (; *name; name++, line++)
        if (*name != *line)
            return false;
    if (*line != ' ' && *line != ':' && *line != '\t')
        return false;
    line++;
    uint64_t value;
    if (scan_u64(&line, &value))
        rec_row_set(row, key, value);
    return true;
}

static bool follow_layout(const struct scan_layout *layout, const char *text, unsigned skip,
                          const struct rec_type *type, struct rec_row row)
{
    size_t line = 0, found = 0;
    for (; *text; text = scan_next_line(text), line++) {
        if (found == layout->n_wanted || layout->wanted[found].line != line)
            continue;
        size_t key = layout->wanted[found++].key;
        if (!take_value(skip_words(text, skip), type->keys[key].name, row, key))
            return false;
        if (found == type->n_keys)
            return true;
    }
    return line == layout->n_lines;
}

size_t scan_named(struct scan_layout *layout, const char *text, unsigned skip,
                  const struct rec_type *type, struct rec_row row)
{
    if (layout->n_wanted && follow_layout(layout, text, skip, type, row))
        return layout->n_wanted;

    size_t line = 0, found = 0;
    for (; *text; text = scan_next_line(text), line++) {
        const char *name = skip_words(text, skip);
        for (size_t key = 0; key < type->n_keys; key++) {
            if (!take_value(name, type->keys[key].name, row, key))
                continue;
            if (found < COUNT_OF(layout->wanted)) {
                layout->wanted[found].line = (uint16_t)line;
                layout->wanted[found].key = (uint16_t)key;
            }
            found++;
            break;
        }
    }
    bool fits = found <= COUNT_OF(layout->wanted) && line <= UINT16_MAX;
    layout->n_lines = (uint16_t)line;
    layout->n_wanted = fits ? (uint16_t)found : 0;
    return found;
}
