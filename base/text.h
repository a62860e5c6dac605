/* Text that comes from users and files. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline bool text_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool text_equal(const char *a, const char *b)
{
    return *a == *b && strcmp(a, b) == 0; /* most differ at once, which saves the call */
}

static inline bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix);

/* Equal but for letter case and underscores: MemUsed and mem_used. */
bool text_alike(const char *a, const char *b);

/* A hash, never 0, that is equal for texts that are alike. */
uint32_t text_likeness(const char *text);

/* The whole text as a number, whatever the locale. False if it is anything else. */
bool text_to_u64(const char *text, uint64_t *out);
bool text_to_double(const char *text, double *out);

/* Bytes, such as 4096, 64M or 1.5 GiB. The prefixes count in 1024s. */
bool text_to_size(const char *text, uint64_t *out);

/* Reads a decimal such as 2, 0.5 or 4e9 at the start. Returns its end, or NULL if none. */
const char *text_scan_double(const char *text, double *out);

/* The length of the valid UTF-8 character at the start of `text` and its code point, or 0. */
size_t text_decode(const char *text, uint32_t *code_point);

/* How many bytes at the start are printable ASCII, which needs no closer look. */
static inline size_t text_plain_length(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return length;
}

/* Copies text for a terminal or a log: control characters, direction overrides and broken
 * UTF-8 become \xNN. Cuts what does not fit. Returns `out`. */
char *text_printable(char *out, size_t size, const char *text);

/* Collects the names nearest to a mistyped one. Start with {.wanted = NAME}. */
struct suggestions {
    const char *wanted;
    size_t count;
    struct {
        char name[128];
        size_t distance;
    } best[5];
};

void suggestions_offer(struct suggestions *suggestions, const char *name);

/* "; nearest: a, b, c", or "" if nothing was offered. Returns `out`. */
char *suggestions_format(const struct suggestions *suggestions, char *out, size_t size);

#endif
