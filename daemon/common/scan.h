/* Reading the kernel's text. Each function moves *at past what it took, and never past a NUL. */
#ifndef DAEMON_COMMON_SCAN_H
#define DAEMON_COMMON_SCAN_H

#include <string.h>

#include "record/rows.h"

static inline const char *scan_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

/* The start of the next line, or the NUL at the end. */
static inline const char *scan_next_line(const char *at)
{
    at = strchrnul(at, '\n');
    return *at ? at + 1 : at;
}

/* Takes exactly this text. */
static inline bool scan_literal(const char **at, const char *literal)
{
    size_t length = strlen(literal);
    if (strncmp(*at, literal, length) != 0)
        return false;
    *at += length;
    return true;
}

/* Takes blanks and a decimal number. False if there is none on this line, or it is too large. */
bool scan_u64(const char **at, uint64_t *value);

/* Takes blanks and a word, which a blank, the line's end or `stop` ends. False if there is none,
 * or it does not fit. */
bool scan_word(const char **at, char stop, char *out, size_t size);

/* Takes up to `count` numbers, as the keys from `first` on. Returns how many there were. */
size_t scan_columns(const char **at, struct rec_row row, size_t first, size_t count);

/* For files of "NAME VALUE" or "NAME: VALUE" lines, whose names are a type's keys. It remembers
 * which line holds which key. Start with a zeroed one, and use it for one type only. */
struct scan_layout {
    uint16_t n_lines, n_wanted;
    struct {
        uint16_t line, key;
    } wanted[128];
};

/* Sets the keys that the text has, and returns how many. Each line starts with `skip` words. */
size_t scan_named(struct scan_layout *layout, const char *text, unsigned skip,
                  const struct rec_type *type, struct rec_row row);

#endif
