/* Lines of a report for people: wrapped to 80 columns, safe for a terminal, and in plain ASCII
 * unless they go to one. */
#ifndef RENDER_FORMAT_SCREEN_H
#define RENDER_FORMAT_SCREEN_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum tone {
    TONE_PLAIN,
    TONE_STRONG,
    TONE_FAINT,
    TONE_GOOD,
    TONE_WARNING
};

struct screen {
    FILE *out;
    bool colour, unicode;
    size_t n_lines, column;
    size_t indent;     /* of the lines that a long one is wrapped into */
    size_t lines_left; /* of those; the rest is cut off */
    bool cut;
};

struct screen screen_start(FILE *out);

/* Ends the line before, if there is one, and starts one at `column`. */
void screen_line(struct screen *screen, size_t column, size_t indent, size_t most_lines);
void screen_end_line(struct screen *screen);
void screen_heading(struct screen *screen, const char *text);

/* Moves on to a column, or by one if it is past it. */
void screen_tab(struct screen *screen, size_t column);
void screen_tone(struct screen *screen, enum tone tone);
void screen_print(struct screen *screen, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void screen_bar(struct screen *screen, double share, size_t width);

/* Values between times, from 0 to `top` or to the highest if that is more. Gaps stay empty. */
void screen_sparkline(struct screen *screen, const int64_t *times, const double *values,
                      size_t n_times, double top, size_t width);

#endif
