#include "render/format/screen.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "render/format/spell.h"

enum {
    WIDTH = 80,
    LONGEST_TEXT = 2048
};

static const char ellipsis[] = "...";

static bool locale_is_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value && *value)
            return strcasestr(value, "UTF-8") || strcasestr(value, "utf8");
    }
    return false;
}

struct screen screen_start(FILE *out)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool fancy = isatty(fileno(out)) && !(terminal && text_equal(terminal, "dumb")) &&
                 !(no_colour && *no_colour);
    return (struct screen){out, fancy, fancy && locale_is_utf8(), .column = 0};
}

static void put(struct screen *screen, const char *symbol)
{
    fputs(symbol, screen->out);
    screen->column++;
}

static void pad(struct screen *screen, size_t column)
{
    while (screen->column < column)
        put(screen, " ");
}

void screen_end_line(struct screen *screen)
{
    if (screen->column)
        putc('\n', screen->out);
    screen->n_lines += screen->column > 0;
    screen->column = 0;
}

void screen_line(struct screen *screen, size_t column, size_t indent, size_t most_lines)
{
    screen_end_line(screen);
    screen->indent = indent;
    screen->lines_left = most_lines - 1;
    screen->cut = false;
    pad(screen, column);
}

void screen_heading(struct screen *screen, const char *text)
{
    screen_line(screen, 0, 0, 1);
    putc('\n', screen->out);
    screen->n_lines++;
    screen_tone(screen, TONE_STRONG);
    screen_print(screen, "%s", text);
    screen_tone(screen, TONE_PLAIN);
}

void screen_tab(struct screen *screen, size_t column)
{
    if (!screen->cut)
        pad(screen, column > screen->column ? column : screen->column + 1);
}

void screen_tone(struct screen *screen, enum tone tone)
{
    static const char *const codes[] = {[TONE_PLAIN] = "0",
                                        [TONE_STRONG] = "1",
                                        [TONE_FAINT] = "2",
                                        [TONE_GOOD] = "32",
                                        [TONE_WARNING] = "33"};
    if (screen->colour)
        fprintf(screen->out, "\033[%sm", codes[tone]);
}

static size_t room(const struct screen *screen)
{
    size_t end = screen->lines_left ? WIDTH : WIDTH - strlen(ellipsis);
    return screen->column < end ? end - screen->column : 0;
}

static bool wrap(struct screen *screen)
{
    if (!screen->lines_left) {
        fputs(ellipsis, screen->out);
        screen->cut = true;
        return false;
    }
    screen_end_line(screen);
    screen->lines_left--;
    pad(screen, screen->indent);
    return true;
}

/* The word is printable already. One that is longer than a line is broken anywhere. */
static void put_word(struct screen *screen, size_t n_spaces, const char *word, size_t length)
{
    size_t width = 0;
    for (size_t i = 0; i < length; i++)
        width += (word[i] & 0xc0) != 0x80;
    if (n_spaces && n_spaces + width > room(screen) && width < WIDTH - screen->indent &&
        screen->lines_left)
        wrap(screen);
    else if (n_spaces <= room(screen))
        pad(screen, screen->column + n_spaces);
    for (size_t i = 0; i < length; i++) {
        bool starts_character = (word[i] & 0xc0) != 0x80;
        if (starts_character && !room(screen) && !strchr(",;:.", word[i]) && !wrap(screen))
            return;
        if (starts_character && screen->column > WIDTH && !wrap(screen))
            return;
        putc(word[i], screen->out);
        screen->column += starts_character;
    }
}

void screen_print(struct screen *screen, const char *format, ...)
{
    char raw[LONGEST_TEXT], text[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    for (const char *at = text_printable(text, sizeof text, raw); *at && !screen->cut;) {
        size_t n_spaces = strspn(at, " "), length = strcspn(at + n_spaces, " ");
        put_word(screen, n_spaces, at + n_spaces, length);
        at += n_spaces + length;
    }
}

void screen_bar(struct screen *screen, double share, size_t width)
{
    size_t filled = (size_t)lround(fmin(fmax(share, 0), 1) * (double)width);
    put(screen, "[");
    for (size_t i = 0; i < width; i++)
        put(screen,
            i < filled ? (screen->unicode ? "\u2588" : "#") : (screen->unicode ? "\u00b7" : "."));
    put(screen, "]");
}

/* The mean over one of `width` equal parts; NaN if most of it is unknown. */
static double mean_in(const int64_t *times, const double *values, size_t n_times, size_t part,
                      size_t width)
{
    double length = (double)(times[n_times - 1] - times[0]) / (double)width;
    double from = length * (double)part, sum = 0, known = 0;
    for (size_t i = 0; i + 1 < n_times; i++) {
        double overlap = fmin(from + length, (double)(times[i + 1] - times[0])) -
                         fmax(from, (double)(times[i] - times[0]));
        if (overlap > 0 && !isnan(values[i])) {
            sum += overlap * values[i];
            known += overlap;
        }
    }
    return known > length / 2 ? sum / known : NAN;
}

void screen_sparkline(struct screen *screen, const int64_t *times, const double *values,
                      size_t n_times, double top, size_t width)
{
    static const char *const blocks[] = {"\u2581", "\u2582", "\u2583", "\u2584",
                                         "\u2585", "\u2586", "\u2587", "\u2588"};
    static const char *const letters[COUNT_OF(blocks)] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    const size_t highest = COUNT_OF(blocks) - 1;
    for (size_t i = 0; i < width; i++)
        top = fmax(top, mean_in(times, values, n_times, i, width));
    for (size_t i = 0; i < width; i++) {
        double mean = mean_in(times, values, n_times, i, width);
        size_t level =
            mean > 0 && top > 0 ? (size_t)lround(fmin(mean / top, 1) * (double)highest) : 0;
        put(screen, isnan(mean) ? " " : screen->unicode ? blocks[level] : letters[level]);
    }
}
