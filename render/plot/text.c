/* A plot in a terminal. Lines are told apart by colour where there is any, and else by symbol. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "render/plot/plot.h"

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

struct text_plot {
    FILE *out;
    const struct plot *plot;
    struct terminal_style style;
    size_t margin, width, height; /* the last two without the axes */
    bool braille;
    struct axis values;
};

static void set_margin(struct text_plot *drawing, size_t margin)
{
    size_t whole = drawing->style.width;
    margin = drawing->plot->n_lanes && margin < strlen("jobs") ? strlen("jobs") : margin;
    drawing->margin = margin;
    drawing->width = whole > margin + 2 + FEWEST_COLUMNS ? whole - margin - 2 : FEWEST_COLUMNS;
}

static void print_label(const struct text_plot *drawing, const char *label, bool is_tick)
{
    size_t width = printed_width(label);
    fprintf(drawing->out, "%*s", width < drawing->margin ? (int)(drawing->margin - width) : 0, "");
    print_safely(drawing->out, label);
    fputs(drawing->style.unicode ? is_tick ? " ┤" : " │" : is_tick ? " +" : " |", drawing->out);
}

static void print_coloured(const struct text_plot *drawing, int colour, const char *text)
{
    if (drawing->style.colour)
        fprintf(drawing->out, "\033[38;5;%dm%s\033[0m", colour, text);
    else
        fputs(text, drawing->out);
}

static size_t tick_column(const struct text_plot *drawing, const struct axis *axis, size_t tick)
{
    size_t column = (size_t)(axis_share(axis, axis_tick(axis, tick)) * (double)drawing->width);
    return column < drawing->width ? column : drawing->width - 1;
}

/* A job's bar holds its id if there is room. */
static void print_lane(const struct text_plot *drawing, size_t lane)
{
    const struct plot *plot = drawing->plot;
    double width = (double)drawing->width;
    size_t used = 0;
    print_label(drawing, lane ? "" : "jobs", false);
    ARRAY_EACH (job, plot->jobs) {
        size_t from = (size_t)fmin(round(job->from * width), width - 1);
        size_t to = (size_t)fmax(round(job->to * width), (double)from + 1);
        if (job->lane != lane || to <= used)
            continue;
        for (; used < from; used++)
            putc(' ', drawing->out);
        putc(++used == to ? '|' : '[', drawing->out);
        if (used + printed_width(job->name) < to) {
            print_safely(drawing->out, job->name);
            used += printed_width(job->name);
        }
        while (used < to)
            putc(++used == to ? ']' : '=', drawing->out);
    }
    putc('\n', drawing->out);
}

static void print_time_axis(const struct text_plot *drawing)
{
    FILE *out = drawing->out;
    for (size_t lane = 0; lane < drawing->plot->n_lanes; lane++)
        print_lane(drawing, lane);
    bool unicode = drawing->style.unicode;
    struct axis axis = plot_time_axis(drawing->plot, drawing->width / COLUMNS_PER_TICK);
    fprintf(out, "%*s%s", (int)drawing->margin + 1, "", unicode ? "└" : "+");
    for (size_t column = 0, tick = 0; column < drawing->width; column++) {
        bool is_tick = tick < axis_ticks(&axis) && tick_column(drawing, &axis, tick) == column;
        fputs(unicode ? is_tick ? "┬" : "─" : is_tick ? "+" : "-", out);
        tick += is_tick;
    }
    fprintf(out, "\n%*s", (int)drawing->margin + 2, "");
    for (size_t tick = 0, used = 0; tick < axis_ticks(&axis); tick++) {
        char label[32];
        size_t length = (size_t)snprintf(label, sizeof label, "%g", axis_tick(&axis, tick));
        size_t end = tick_column(drawing, &axis, tick) + (length + 1) / 2;
        end = end > drawing->width ? drawing->width : end;
        if (!tick || end > used + length)
            used += (size_t)fprintf(out, "%*s", (int)(end - used), label);
    }
    char title[64];
    snprintf(title, sizeof title, drawing->plot->is_of_host ? "%.16s from %.20s" : "%.16s",
             axis.title, spell_time(drawing->plot->columns.edges[0]).text);
    int indent = (int)(drawing->margin + drawing->width / 2) - 1 -
                 (int)(strlen(title) - strlen(axis.title)) / 2;
    fprintf(out, "\n%*s%s\n", indent > 0 ? indent : 0, "", title);
}

/* In dots from the bottom. 0 and the last tick lie in the middle of their rows. */
static size_t height_of(const struct text_plot *drawing, double value)
{
    double share = axis_share(&drawing->values, value);
    return (size_t)lround(1.5 + share * (double)((drawing->height - 1) * DOTS_DOWN));
}

static void draw_line(const struct text_plot *drawing, struct character *canvas,
                      const double *cells, size_t line)
{
    static const unsigned char bits[DOTS_ACROSS][DOTS_DOWN] = {{0x40, 0x04, 0x02, 0x01},
                                                               {0x80, 0x20, 0x10, 0x08}};
    size_t across = drawing->width * DOTS_ACROSS;
    double before = NAN;
    for (size_t x = 0; x < across; x++) {
        double now = cells[columns_at(&drawing->plot->columns, ((double)x + 0.5) / (double)across)];
        double from = drawing->braille ? before : now;
        before = now;
        if (isnan(now))
            continue;
        for (size_t y = height_of(drawing, fmin(now, from));
             y <= height_of(drawing, fmax(now, from)); y++) {
            struct character *at = &canvas[y / DOTS_DOWN * drawing->width + x / DOTS_ACROSS];
            /* Lines that lie on each other take turns, so that none is hidden. */
            if (!at->dots || (x / DOTS_ACROSS) % (line + 1) == 0)
                at->line = (unsigned char)line;
            at->dots |= bits[x % DOTS_ACROSS][y % DOTS_DOWN];
        }
    }
}

static void print_character(const struct text_plot *drawing, struct character character)
{
    char dots[] = {'\xe2', (char)(0xa0 | character.dots >> 6), (char)(0x80 | (character.dots & 63)),
                   0};
    char symbol[] = {symbols[character.line], 0};
    if (character.dots)
        print_coloured(drawing, colours[character.line], drawing->braille ? dots : symbol);
    else
        putc(' ', drawing->out);
}

static void print_canvas(const struct text_plot *drawing, const struct character *canvas)
{
    size_t rows_per_tick = (drawing->height - 1) / (axis_ticks(&drawing->values) - 1);
    for (size_t row = drawing->height; row--;) {
        const struct character *characters = &canvas[row * drawing->width];
        struct spelt label =
            plot_spell(drawing->plot, axis_tick(&drawing->values, row / rows_per_tick));
        print_label(drawing, row % rows_per_tick ? "" : label.text, row % rows_per_tick == 0);
        size_t end = drawing->width;
        while (end && !characters[end - 1].dots)
            end--;
        for (size_t column = 0; column < end; column++)
            print_character(drawing, characters[column]);
        putc('\n', drawing->out);
    }
}

static void print_legend(const struct text_plot *drawing, const struct drawn_line *lines,
                         size_t count)
{
    const struct plot *plot = drawing->plot;
    for (size_t i = 0; i < count; i++) {
        fputs("  ", drawing->out);
        print_character(drawing, (struct character){0x36, (unsigned char)i});
        putc(' ', drawing->out);
        print_safely(drawing->out, lines[i].name);
        if (plot->n_lines > PLOT_MOST_NAMED)
            fprintf(drawing->out, " of %zu %ss\n", plot->n_lines, plot->noun);
        else
            fprintf(drawing->out, ", mean %s\n",
                    plot_spell(plot, columns_mean(&plot->columns, lines[i].cells)).text);
    }
}

static bool print_lines(struct text_plot *drawing)
{
    const struct plot *plot = drawing->plot;
    struct drawn_line lines[PLOT_MOST_NAMED] = {
        {"mean", plot->band.mean}, {"lowest", plot->band.low}, {"highest", plot->band.high}};
    size_t count = plot->n_lines > PLOT_MOST_NAMED ? 3 : plot->n_lines;
    for (size_t i = 0; plot->n_lines <= PLOT_MOST_NAMED && i < count; i++)
        lines[i] = (struct drawn_line){plot->rows[i].first, plot->rows[i].mean};

    drawing->braille = drawing->style.unicode && drawing->style.colour;
    drawing->values = plot_value_axis(plot, drawing->style.height / 3);
    size_t n_steps = axis_ticks(&drawing->values) - 1, margin = 0;
    drawing->height = (drawing->style.height - 1) / n_steps * n_steps + 1;
    for (size_t i = 0; i <= n_steps; i++) {
        size_t width = strlen(plot_spell(plot, axis_tick(&drawing->values, i)).text);
        margin = width > margin ? width : margin;
    }
    set_margin(drawing, margin);

    struct character *canvas = calloc(drawing->height, drawing->width * sizeof *canvas);
    if (!canvas)
        return false;
    for (size_t i = 0; i < count; i++)
        draw_line(drawing, canvas, lines[i].cells, i);
    print_canvas(drawing, canvas);
    free(canvas);
    print_time_axis(drawing);
    print_legend(drawing, lines, count);
    return true;
}

static void print_shade(const struct text_plot *drawing, size_t shade)
{
    static const char *const plain[N_SHADES] = {".", ":", "-", "=", "+", "*", "#", "@"};
    static const int ramp[N_SHADES] = {54, 60, 24, 30, 36, 71, 113, 220};
    print_coloured(drawing, ramp[shade], drawing->style.unicode ? "▇" : plain[shade]);
}

static void print_heat_row(const struct text_plot *drawing, const struct plot_row *row)
{
    print_label(drawing, row->first, false);
    for (size_t x = 0; x < drawing->width; x++) {
        double share = ((double)x + 0.5) / (double)drawing->width;
        double value = row->mean[columns_at(&drawing->plot->columns, share)];
        if (isnan(value))
            putc(' ', drawing->out);
        else
            print_shade(drawing,
                        (size_t)lround(axis_share(&drawing->values, value) * (N_SHADES - 1)));
    }
    putc('\n', drawing->out);
}

static void print_heat_map(struct text_plot *drawing)
{
    const struct plot *plot = drawing->plot;
    size_t margin = 0;
    for (size_t i = 0; i < plot->n_rows; i++) {
        size_t width = printed_width(plot->rows[i].first);
        margin = width > margin ? width : margin;
    }
    set_margin(drawing, margin);
    drawing->values = plot_value_axis(plot, N_SHADES);
    for (size_t i = 0; i < plot->n_rows; i++)
        print_heat_row(drawing, &plot->rows[i]);
    print_time_axis(drawing);
    fprintf(drawing->out, "  %s ", plot_spell(plot, drawing->values.first).text);
    for (size_t shade = 0; shade < N_SHADES; shade++)
        print_shade(drawing, shade);
    fprintf(drawing->out, " %s; blank is unknown\n", plot_spell(plot, drawing->values.last).text);
}

bool plot_write_text(FILE *out, const struct plot *plot, const struct terminal_style *style)
{
    struct text_plot drawing = {.out = out, .plot = plot, .style = *style};
    print_safely(out, plot->title);
    putc('\n', out);
    if (plot->as_heat_map)
        print_heat_map(&drawing);
    else if (!print_lines(&drawing))
        return false;
    for (size_t i = 0; i < plot->notes.count; i++) {
        print_safely(out, plot->notes.items[i]);
        putc('\n', out);
    }
    return true;
}
