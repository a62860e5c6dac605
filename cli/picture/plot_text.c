/* A plot in a terminal. Lines are told apart by colour where there is any, and else by symbol. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/picture/plot.h"

enum {
    FEWEST_COLUMNS = 10,
    COLUMNS_PER_TICK = 8,
    DOTS_ACROSS = 2, /* in a Braille character */
    DOTS_DOWN = 4,
    N_SHADES = 8
};

static const char symbols[PLOT_MOST_NAMED] = "*o+x#=%@";
static const int colours[PLOT_MOST_NAMED] = {32, 208, 35, 170, 178, 44, 161, 245};

struct drawn_line {
    const char *name;
    const double *cells;
};

struct character {
    unsigned char dots, line;
};

struct screen {
    FILE *out;
    const struct plot *plot;
    struct terminal_style style;
    size_t margin, width, height; /* the last two without the axes */
    bool braille;
    struct axis values;
};

static void set_margin(struct screen *screen, size_t margin)
{
    size_t whole = screen->style.width;
    screen->margin = margin;
    screen->width = whole > margin + 2 + FEWEST_COLUMNS ? whole - margin - 2 : FEWEST_COLUMNS;
}

static void print_label(const struct screen *screen, const char *label, bool is_tick)
{
    size_t width = printed_width(label);
    fprintf(screen->out, "%*s", width < screen->margin ? (int)(screen->margin - width) : 0, "");
    print_safely(screen->out, label);
    fputs(screen->style.unicode ? is_tick ? " ┤" : " │" : is_tick ? " +" : " |", screen->out);
}

static void print_coloured(const struct screen *screen, int colour, const char *text)
{
    if (screen->style.colour)
        fprintf(screen->out, "\033[38;5;%dm%s\033[0m", colour, text);
    else
        fputs(text, screen->out);
}

static size_t tick_column(const struct screen *screen, const struct axis *axis, size_t tick)
{
    size_t column = (size_t)(axis_share(axis, axis_tick(axis, tick)) * (double)screen->width);
    return column < screen->width ? column : screen->width - 1;
}

static void print_time_axis(const struct screen *screen)
{
    FILE *out = screen->out;
    bool unicode = screen->style.unicode;
    struct axis axis = plot_time_axis(screen->plot, screen->width / COLUMNS_PER_TICK);
    fprintf(out, "%*s%s", (int)screen->margin + 1, "", unicode ? "└" : "+");
    for (size_t column = 0, tick = 0; column < screen->width; column++) {
        bool is_tick = tick < axis_ticks(&axis) && tick_column(screen, &axis, tick) == column;
        fputs(unicode ? is_tick ? "┬" : "─" : is_tick ? "+" : "-", out);
        tick += is_tick;
    }
    fprintf(out, "\n%*s", (int)screen->margin + 2, "");
    for (size_t tick = 0, used = 0; tick < axis_ticks(&axis); tick++) {
        char label[32];
        size_t length = (size_t)snprintf(label, sizeof label, "%g", axis_tick(&axis, tick));
        size_t end = tick_column(screen, &axis, tick) + (length + 1) / 2;
        end = end > screen->width ? screen->width : end;
        if (!tick || end > used + length)
            used += (size_t)fprintf(out, "%*s", (int)(end - used), label);
    }
    fprintf(out, "\n%*s%s\n", (int)(screen->margin + screen->width / 2) - 1, "", axis.title);
}

/* In dots from the bottom. 0 and the last tick lie in the middle of their rows. */
static size_t height_of(const struct screen *screen, double value)
{
    double share = axis_share(&screen->values, value);
    return (size_t)lround(1.5 + share * (double)((screen->height - 1) * DOTS_DOWN));
}

static void draw_line(const struct screen *screen, struct character *canvas, const double *cells,
                      size_t line)
{
    static const unsigned char bits[DOTS_ACROSS][DOTS_DOWN] = {{0x40, 0x04, 0x02, 0x01},
                                                               {0x80, 0x20, 0x10, 0x08}};
    size_t across = screen->width * DOTS_ACROSS;
    double before = NAN;
    for (size_t x = 0; x < across; x++) {
        double now = cells[columns_at(&screen->plot->columns, ((double)x + 0.5) / (double)across)];
        double from = screen->braille ? before : now;
        before = now;
        if (isnan(now))
            continue;
        for (size_t y = height_of(screen, fmin(now, from)); y <= height_of(screen, fmax(now, from));
             y++) {
            struct character *at = &canvas[y / DOTS_DOWN * screen->width + x / DOTS_ACROSS];
            /* Lines that lie on each other take turns, so that none is hidden. */
            if (!at->dots || (x / DOTS_ACROSS) % (line + 1) == 0)
                at->line = (unsigned char)line;
            at->dots |= bits[x % DOTS_ACROSS][y % DOTS_DOWN];
        }
    }
}

static void print_character(const struct screen *screen, struct character character)
{
    char dots[] = {'\xe2', (char)(0xa0 | character.dots >> 6), (char)(0x80 | (character.dots & 63)),
                   0};
    char symbol[] = {symbols[character.line], 0};
    if (character.dots)
        print_coloured(screen, colours[character.line], screen->braille ? dots : symbol);
    else
        putc(' ', screen->out);
}

static void print_canvas(const struct screen *screen, const struct character *canvas)
{
    size_t rows_per_tick = (screen->height - 1) / (axis_ticks(&screen->values) - 1);
    for (size_t row = screen->height; row--;) {
        const struct character *characters = &canvas[row * screen->width];
        struct spelt label =
            plot_spell(screen->plot, axis_tick(&screen->values, row / rows_per_tick));
        print_label(screen, row % rows_per_tick ? "" : label.text, row % rows_per_tick == 0);
        size_t end = screen->width;
        while (end && !characters[end - 1].dots)
            end--;
        for (size_t column = 0; column < end; column++)
            print_character(screen, characters[column]);
        putc('\n', screen->out);
    }
}

static void print_legend(const struct screen *screen, const struct drawn_line *lines, size_t count)
{
    const struct plot *plot = screen->plot;
    for (size_t i = 0; i < count; i++) {
        fputs("  ", screen->out);
        print_character(screen, (struct character){0x36, (unsigned char)i});
        putc(' ', screen->out);
        print_safely(screen->out, lines[i].name);
        if (plot->n_lines > PLOT_MOST_NAMED)
            fprintf(screen->out, " of %zu %ss\n", plot->n_lines, plot->noun);
        else
            fprintf(screen->out, ", mean %s\n",
                    plot_spell(plot, columns_mean(&plot->columns, lines[i].cells)).text);
    }
}

static bool print_lines(struct screen *screen)
{
    const struct plot *plot = screen->plot;
    struct drawn_line lines[PLOT_MOST_NAMED] = {
        {"mean", plot->band.mean}, {"lowest", plot->band.low}, {"highest", plot->band.high}};
    size_t count = plot->n_lines > PLOT_MOST_NAMED ? 3 : plot->n_lines;
    for (size_t i = 0; plot->n_lines <= PLOT_MOST_NAMED && i < count; i++)
        lines[i] = (struct drawn_line){plot->rows[i].first, plot->rows[i].mean};

    screen->braille = screen->style.unicode && (screen->style.colour || count == 1);
    screen->values = plot_value_axis(plot, screen->style.height / 3);
    size_t n_steps = axis_ticks(&screen->values) - 1, margin = 0;
    screen->height = (screen->style.height - 1) / n_steps * n_steps + 1;
    for (size_t i = 0; i <= n_steps; i++) {
        size_t width = strlen(plot_spell(plot, axis_tick(&screen->values, i)).text);
        margin = width > margin ? width : margin;
    }
    set_margin(screen, margin);

    struct character *canvas = calloc(screen->height, screen->width * sizeof *canvas);
    if (!canvas)
        return false;
    for (size_t i = 0; i < count; i++)
        draw_line(screen, canvas, lines[i].cells, i);
    print_canvas(screen, canvas);
    free(canvas);
    print_time_axis(screen);
    print_legend(screen, lines, count);
    return true;
}

static void print_shade(const struct screen *screen, size_t shade)
{
    static const char *const plain[N_SHADES] = {".", ":", "-", "=", "+", "*", "#", "@"};
    static const char *const bars[N_SHADES] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const int ramp[N_SHADES] = {54, 60, 24, 30, 36, 71, 113, 220};
    const struct terminal_style *style = &screen->style;
    print_coloured(screen, ramp[shade],
                   !style->unicode ? plain[shade] : bars[style->colour ? N_SHADES - 2 : shade]);
}

static void print_heat_row(const struct screen *screen, const struct plot_row *row)
{
    print_label(screen, row->first, false);
    for (size_t x = 0; x < screen->width; x++) {
        double share = ((double)x + 0.5) / (double)screen->width;
        double value = row->mean[columns_at(&screen->plot->columns, share)];
        if (isnan(value))
            putc(' ', screen->out);
        else
            print_shade(screen,
                        (size_t)lround(axis_share(&screen->values, value) * (N_SHADES - 1)));
    }
    putc('\n', screen->out);
}

static void print_heat_map(struct screen *screen)
{
    const struct plot *plot = screen->plot;
    size_t margin = 0;
    for (size_t i = 0; i < plot->n_rows; i++) {
        size_t width = printed_width(plot->rows[i].first);
        margin = width > margin ? width : margin;
    }
    set_margin(screen, margin);
    screen->values = plot_value_axis(plot, N_SHADES);
    for (size_t i = 0; i < plot->n_rows; i++)
        print_heat_row(screen, &plot->rows[i]);
    print_time_axis(screen);
    fprintf(screen->out, "  %s ", plot_spell(plot, screen->values.first).text);
    for (size_t shade = 0; shade < N_SHADES; shade++)
        print_shade(screen, shade);
    fprintf(screen->out, " %s; blank is unknown\n", plot_spell(plot, screen->values.last).text);
}

bool plot_write_text(FILE *out, const struct plot *plot, const struct terminal_style *style)
{
    struct screen screen = {.out = out, .plot = plot, .style = *style};
    print_safely(out, plot->title);
    putc('\n', out);
    if (plot->as_heat_map)
        print_heat_map(&screen);
    else if (!print_lines(&screen))
        return false;
    for (size_t i = 0; i < plot->notes.count; i++) {
        print_safely(out, plot->notes.items[i]);
        putc('\n', out);
    }
    return true;
}
