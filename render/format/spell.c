#include "render/format/spell.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/array.h"
#include "base/text.h"

static struct spelt without_trailing_zeros(struct spelt spelt)
{
    char *end = spelt.text + strlen(spelt.text);
    if (!strchr(spelt.text, '.'))
        return spelt;
    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
    return spelt;
}

struct spelt spell_decimal(double number)
{
    struct spelt spelt;
    double size = fabs(number);
    if (size == 0)
        return spell("0");
    if (!(size > 1e-20 && size < 1e30))
        return spell("%.15g", number);
    int decimals = 14 - (int)floor(log10(size));
    return without_trailing_zeros(spell("%.*f", decimals > 0 ? decimals : 0, number));
}

struct spelt spell_seconds(int64_t nanoseconds)
{
    struct spelt spelt;
    int64_t micro = (nanoseconds < 0 ? -nanoseconds : nanoseconds) / 1000;
    return without_trailing_zeros(spell("%s%" PRId64 ".%06" PRId64, nanoseconds < 0 ? "-" : "",
                                        micro / 1000000, micro % 1000000));
}

const char *spell_bound(enum js_bound bound)
{
    static const char *const names[] = {
        [JS_LOWER_BOUND] = "lower", [JS_UPPER_BOUND] = "upper", [JS_ESTIMATE] = "estimate"};
    return (size_t)bound < COUNT_OF(names) ? names[bound] : NULL;
}

const char *spell_subject(enum js_subject subject)
{
    static const char *const names[] = {[JS_SUBJECT_JOB] = "job",
                                        [JS_SUBJECT_STEP] = "step",
                                        [JS_SUBJECT_ARRAY] = "array",
                                        [JS_SUBJECT_HOST] = "host"};
    return names[subject];
}

struct spelt spell_time(int64_t nanoseconds)
{
    struct spelt spelt = {"?"};
    time_t seconds = nanoseconds / 1000000000;
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(spelt.text, sizeof spelt.text, "%Y-%m-%d %H:%M:%S", &local);
    return spelt;
}

/* Escapes one character. Returns the text after it. */
static const char *next_printable(const char *text, char *out, size_t size)
{
    uint32_t code_point;
    size_t length = text_decode(text, &code_point);
    char one[5] = "";
    memcpy(one, text, length ? length : 1);
    text_printable(out, size, one);
    return text + (length ? length : 1);
}

void print_integer(FILE *out, uint64_t count)
{
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + count % 10);
    while (count /= 10);
    fwrite_unlocked(first, 1, (size_t)(digits + sizeof digits - first), out);
}

void print_safely(FILE *out, const char *text)
{
    char printable[32];
    while (*text) {
        size_t plain = text_plain_length(text);
        fwrite(text, 1, plain, out);
        if (!*(text += plain))
            break;
        text = next_printable(text, printable, sizeof printable);
        fputs(printable, out);
    }
}

size_t printed_width(const char *text)
{
    char printable[32];
    size_t width = 0;
    while (*text) {
        text = next_printable(text, printable, sizeof printable);
        width += *printable == '\\' ? strlen(printable) : 1;
    }
    return width;
}
