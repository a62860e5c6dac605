#include "base/text.h"

#include <math.h>
#include <stdio.h>

#include "base/array.h"

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && text_equal(text + length - tail, suffix);
}

bool text_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (*a == '_')
            a++;
        while (*b == '_')
            b++;
        if (lower(*a) != lower(*b))
            return false;
        if (!*a)
            return true;
    }
}

uint32_t text_likeness(const char *text)
{
    uint32_t hash = 0;
    for (; *text; text++)
        if (*text != '_')
            hash = hash * 31 + ((unsigned char)*text | 0x20);
    return hash << 1 | 1;
}

bool text_to_u64(const char *text, uint64_t *out)
{
    uint64_t value = 0;
    if (!*text)
        return false;
    for (; *text; text++)
        if (!text_is_digit(*text) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *text - '0', &value))
            return false;
    *out = value;
    return true;
}

/* Not strtod: a host program's locale may make that want a decimal comma. */
const char *text_scan_double(const char *text, double *out)
{
    double value = 0, power = 1;
    int exponent = 0;
    if (!text_is_digit(text[0]) && !(text[0] == '.' && text_is_digit(text[1])))
        return NULL;
    for (; text_is_digit(*text); text++)
        value = value * 10 + (*text - '0');
    if (*text == '.')
        for (text++; text_is_digit(*text); text++, exponent--)
            value = value * 10 + (*text - '0');
    if (lower(*text) == 'e') {
        const char *digits = text + 1 + (text[1] == '-' || text[1] == '+');
        int sign = text[1] == '-' ? -1 : 1, written = 0;
        for (; text_is_digit(*digits) && written < 1000; text = ++digits)
            written = written * 10 + (*digits - '0');
        exponent += sign * written;
    }
    for (int i = exponent < 0 ? -exponent : exponent; i > 0; i--)
        power *= 10;
    *out = exponent < 0 ? value / power : value * power;
    return isfinite(*out) ? text : NULL;
}

bool text_to_size(const char *text, uint64_t *out)
{
    static const char prefixes[] = "KMGTP";
    double number;
    const char *unit = text_scan_double(text, &number);
    if (!unit)
        return false;
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, *unit & ~0x20) : NULL;
    if (prefix && *prefix) {
        number *= (double)(UINT64_C(1024) << 10 * (prefix - prefixes));
        unit += 1 + (unit[1] == 'i');
    }
    unit += *unit == 'B';
    if (*unit || number > 1e18)
        return false;
    *out = (uint64_t)number;
    return true;
}

bool text_to_double(const char *text, double *out)
{
    const char *end = text_scan_double(text + (*text == '-'), out);
    if (end && *text == '-')
        *out = -*out;
    return end && !*end;
}

size_t text_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)*text;
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }
    if (lead < 0xc0 || lead > 0xf4)
        return 0;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code_point = value;
    return length;
}

static bool is_harmless(uint32_t c)
{
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return !control && !reorders;
}

char *text_printable(char *out, size_t size, const char *text)
{
    size_t used = 0;
    while (*text && used + 4 < size) {
        uint32_t c;
        size_t length = text_decode(text, &c);
        if (length && is_harmless(c)) {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        } else {
            used += (size_t)snprintf(out + used, 5, "\\x%02x", (unsigned char)*text++);
        }
    }
    out[used] = '\0';
    return out;
}

/* Levenshtein distance, blind to case, over the first characters of each. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[65] = {0}, length = strnlen(b, COUNT_OF(row) - 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < COUNT_OF(row); i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (lower(a[i]) != lower(b[j - 1]));
            size_t insert = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replace < insert ? replace : insert;
        }
    }
    return row[length];
}

void suggestions_offer(struct suggestions *suggestions, const char *name)
{
    size_t distance =
        strcasestr(name, suggestions->wanted) ? 0 : edit_distance(suggestions->wanted, name);
    size_t at = 0, room = COUNT_OF(suggestions->best);
    for (; at < suggestions->count && suggestions->best[at].distance <= distance; at++)
        if (text_equal(suggestions->best[at].name, name))
            return;
    if (at == room)
        return;
    if (suggestions->count < room)
        suggestions->count++;
    for (size_t i = suggestions->count - 1; i > at; i--)
        suggestions->best[i] = suggestions->best[i - 1];
    snprintf(suggestions->best[at].name, sizeof suggestions->best[at].name, "%s", name);
    suggestions->best[at].distance = distance;
}

char *suggestions_format(const struct suggestions *suggestions, char *out, size_t size)
{
    size_t used = 0;
    out[0] = '\0';
    for (size_t i = 0; i < suggestions->count && used < size; i++)
        used += (size_t)snprintf(out + used, size - used, "%s%s",
                                 i ? ", " : "; nearest: ", suggestions->best[i].name);
    return out;
}
