/* A plot as SVG 1.1, with no style sheet, so that office programs and converters draw it too. */
#include <math.h>

#include "render/format/markup.h"
#include "render/plot/plot.h"

enum {
    LETTER_WIDTH = 8, /* generous, as the font is not known */
    LINE_HEIGHT = 18,
    TOP = 44,
    EDGE = 16,
    AXIS_HEIGHT = 52,
    LANE_HEIGHT = 18,
    MOST_FAINT_LINES = 128,
    N_SHADES = 64
};

static const char *const colours[PLOT_MOST_NAMED] = {"#2a6fdb", "#e8710a", "#12946b", "#c2459e",
                                                     "#a8860b", "#1aa3c4", "#d03b3b", "#6b7280"};

struct drawing {
    FILE *out;
    const struct plot *plot;
    double left, width, height; /* of the drawing area */
    struct axis values;
};

static double x_of(const struct drawing *drawing, size_t edge)
{
    return drawing->left + drawing->width * columns_share(&drawing->plot->columns, edge);
}

static double y_of(const struct drawing *drawing, double value)
{
    return TOP + drawing->height * (1 - axis_share(&drawing->values, value));
}

static void write_text(FILE *out, double x, double y, const char *anchor, const char *text)
{
    fprintf(out, "<text x='%.1f' y='%.1f' text-anchor='%s'>", x, y, anchor);
    print_markup(out, text);
    fputs("</text>\n", out);
}

static void write_box(FILE *out, double x, double y, double width, double height, const char *fill)
{
    fprintf(out, "<rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' fill='%s'/>\n", x, y, width,
            height, fill);
}

/* Below the lanes of jobs. */
static double axis_top(const struct drawing *drawing)
{
    return TOP + drawing->height + (double)drawing->plot->n_lanes * LANE_HEIGHT;
}

static void write_jobs(const struct drawing *drawing)
{
    const struct plot *plot = drawing->plot;
    double top = TOP + drawing->height + 3;
    if (plot->n_lanes)
        write_text(drawing->out, drawing->left - 8, top + 14, "end", "jobs");
    for (size_t i = 0; i < plot->jobs.count; i++) {
        const struct plot_job *job = &plot->jobs.items[i];
        double x = drawing->left + drawing->width * job->from,
               y = top + (double)job->lane * LANE_HEIGHT;
        double width = fmax(drawing->width * (job->to - job->from) - 1, 0.5);
        fputs("<g><title>", drawing->out);
        print_markup(drawing->out, job->name);
        fputs("</title>", drawing->out);
        write_box(drawing->out, x, y, width, LANE_HEIGHT - 3, "#c9d8f2");
        if ((double)printed_width(job->name) * LETTER_WIDTH + 4 < width)
            write_text(drawing->out, x + 3, y + 12, "start", job->name);
        fputs("</g>\n", drawing->out);
    }
}

static void write_time_axis(const struct drawing *drawing)
{
    struct axis axis = plot_time_axis(drawing->plot, (size_t)drawing->width / 60 + 1);
    double bottom = axis_top(drawing);
    char label[128];
    for (size_t i = 0; i < axis_ticks(&axis); i++) {
        double x = drawing->left + drawing->width * axis_share(&axis, axis_tick(&axis, i));
        write_box(drawing->out, x - 0.5, bottom, 1, 5, "#6b7280");
        snprintf(label, sizeof label, "%g", axis_tick(&axis, i));
        write_text(drawing->out, x, bottom + LINE_HEIGHT, "middle", label);
    }
    snprintf(label, sizeof label, "%s from %s", axis.title,
             spell_time(drawing->plot->columns.edges[0]).text);
    write_text(drawing->out, drawing->left + drawing->width / 2, bottom + 2 * LINE_HEIGHT, "middle",
               label);
}

/* Steps, since a rate is a mean over its interval. The pen lifts where nothing is known. */
static void write_line(const struct drawing *drawing, const double *cells, const char *colour,
                       double thickness)
{
    fprintf(drawing->out, "<path fill='none' stroke='%s' stroke-width='%g' d='", colour, thickness);
    for (size_t i = 0; i < drawing->plot->columns.count; i++) {
        if (isnan(cells[i]))
            continue;
        if (!i || isnan(cells[i - 1]))
            fprintf(drawing->out, "M%.1f ", x_of(drawing, i));
        else
            putc('V', drawing->out);
        fprintf(drawing->out, "%.1fH%.1f", y_of(drawing, cells[i]), x_of(drawing, i + 1));
    }
    fputs("'/>\n", drawing->out);
}

static void write_band(const struct drawing *drawing)
{
    const struct plot *plot = drawing->plot;
    fputs("<path fill='#d5e2f8' d='", drawing->out);
    for (size_t i = 0; i < plot->columns.count; i++)
        if (plot->band.count[i] > 0)
            fprintf(drawing->out, "M%.1f %.1fH%.1fV%.1fH%.1fz", x_of(drawing, i),
                    y_of(drawing, plot->band.low[i]), x_of(drawing, i + 1),
                    y_of(drawing, plot->band.high[i]), x_of(drawing, i));
    fputs("'/>\n", drawing->out);
    for (size_t i = 0; plot->n_lines <= MOST_FAINT_LINES && i < plot->n_rows; i++)
        write_line(drawing, plot->rows[i].mean, "#8fb0e8", 0.6);
    write_line(drawing, plot->band.mean, colours[0], 2);
}

static void write_key(const struct drawing *drawing, size_t row, const char *colour,
                      const char *text)
{
    double y = axis_top(drawing) + AXIS_HEIGHT + (double)(row + 1) * LINE_HEIGHT;
    write_box(drawing->out, drawing->left, y - 7, 16, 5, colour);
    write_text(drawing->out, drawing->left + 22, y, "start", text);
}

static void write_lines(const struct drawing *drawing)
{
    const struct plot *plot = drawing->plot;
    char key[2 * PLOT_NAME_SIZE];
    for (size_t i = 0; i < axis_ticks(&drawing->values); i++) {
        double value = axis_tick(&drawing->values, i), y = y_of(drawing, value);
        write_box(drawing->out, drawing->left, y - 0.5, drawing->width, 1, "#e3e6eb");
        write_text(drawing->out, drawing->left - 8, y + 4, "end", plot_spell(plot, value).text);
    }
    if (plot->n_lines > PLOT_MOST_NAMED) {
        write_band(drawing);
        snprintf(key, sizeof key, "mean of %zu %ss", plot->n_lines, plot->noun);
        write_key(drawing, 0, colours[0], key);
        write_key(drawing, 1, "#d5e2f8", "lowest to highest");
        return;
    }
    for (size_t i = 0; i < plot->n_rows; i++) {
        const struct plot_row *row = &plot->rows[i];
        write_line(drawing, row->mean, colours[i], 1.5);
        snprintf(key, sizeof key, "%s, mean %s", row->first,
                 plot_spell(plot, columns_mean(&plot->columns, row->mean)).text);
        write_key(drawing, i, colours[i], key);
    }
}

/* From pale yellow through green to deep blue. It darkens steadily, so it prints in grey. */
static struct spelt shade_colour(long shade)
{
    static const double stops[][3] = {
        {250, 240, 180}, {140, 205, 160}, {40, 145, 185}, {20, 40, 115}};
    double place = (double)shade / N_SHADES * 3;
    size_t stop = shade == N_SHADES ? 2 : (size_t)place;
    long mixed[3];
    for (size_t i = 0; i < 3; i++)
        mixed[i] =
            lround(stops[stop][i] + (stops[stop + 1][i] - stops[stop][i]) * (place - (double)stop));
    struct spelt colour;
    snprintf(colour.text, sizeof colour.text, "#%02lx%02lx%02lx", mixed[0], mixed[1], mixed[2]);
    return colour;
}

static long shade_of(const struct drawing *drawing, double value)
{
    return isnan(value) ? -1 : lround(axis_share(&drawing->values, value) * N_SHADES);
}

static void write_heat_row(const struct drawing *drawing, const double *cells, double y,
                           double height)
{
    for (size_t from = 0, to = 0; from < drawing->plot->columns.count; from = to) {
        long shade = shade_of(drawing, cells[from]);
        while (to < drawing->plot->columns.count && shade_of(drawing, cells[to]) == shade)
            to++;
        if (shade >= 0)
            write_box(drawing->out, x_of(drawing, from), y, x_of(drawing, to) - x_of(drawing, from),
                      height, shade_colour(shade).text);
    }
}

static void write_heat_map(const struct drawing *drawing)
{
    const struct plot *plot = drawing->plot;
    FILE *out = drawing->out;
    double height = drawing->height / (double)plot->n_rows;
    size_t rows_per_label = (size_t)ceil(14 / height);
    fputs("<defs><pattern id='unknown' width='6' height='6' patternUnits='userSpaceOnUse'>"
          "<path d='M0 6L6 0' stroke='#b6bcc6'/></pattern></defs>\n"
          "<g shape-rendering='crispEdges'>\n",
          out);
    write_box(out, drawing->left, TOP, drawing->width, drawing->height, "url(#unknown)");
    for (size_t i = 0; i < plot->n_rows; i++) {
        double y = TOP + (double)i * height;
        write_heat_row(drawing, plot->rows[i].mean, y, height);
        if (i % rows_per_label == 0)
            write_text(out, drawing->left - 8, y + height / 2 + 4, "end", plot->rows[i].first);
    }
    double y = axis_top(drawing) + AXIS_HEIGHT + LINE_HEIGHT, x = drawing->left;
    write_text(out, x - 8, y, "end", plot_spell(plot, drawing->values.first).text);
    for (long shade = 0; shade <= N_SHADES; shade++)
        write_box(out, x + 2 * (double)shade, y - 10, 2, 12, shade_colour(shade).text);
    x += 2 * N_SHADES + 10;
    write_text(out, x, y, "start", plot_spell(plot, drawing->values.last).text);
    write_box(out, x + 100, y - 10, 24, 12, "url(#unknown)");
    write_text(out, x + 130, y, "start", "unknown");
    fputs("</g>\n", out);
}

void plot_write_svg(FILE *out, const struct plot *plot, size_t width, size_t height)
{
    struct drawing drawing = {.out = out, .plot = plot, .height = (double)height};
    drawing.values = plot_value_axis(plot, plot->as_heat_map ? 10 : height / 50 + 1);
    double letters = 10;
    for (size_t i = 0; plot->as_heat_map && i < plot->n_rows; i++)
        letters = fmax(letters, (double)printed_width(plot->rows[i].first));
    drawing.left = fmin(EDGE + letters * LETTER_WIDTH, (double)width / 2);
    drawing.width = (double)width - drawing.left - EDGE;
    size_t n_keys = plot->as_heat_map ? 1 : plot->n_lines > PLOT_MOST_NAMED ? 2 : plot->n_lines;
    size_t notes_top = (size_t)axis_top(&drawing) + AXIS_HEIGHT + (n_keys + 1) * LINE_HEIGHT + 6;
    size_t whole = notes_top + plot->notes.count * LINE_HEIGHT;

    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%zu' "
            "viewBox='0 0 %zu %zu' font-family='sans-serif' font-size='12' fill='#1c2430'>\n"
            "<title>",
            width, whole, width, whole);
    print_markup(out, plot->title);
    fputs("</title>\n", out);
    write_box(out, 0, 0, (double)width, (double)whole, "#ffffff");
    fputs("<g font-size='15' font-weight='bold'>", out);
    write_text(out, EDGE, 26, "start", plot->title);
    fputs("</g>\n", out);
    (plot->as_heat_map ? write_heat_map : write_lines)(&drawing);
    write_jobs(&drawing);
    write_time_axis(&drawing);
    for (size_t i = 0; i < plot->notes.count; i++)
        write_text(out, EDGE, (double)(notes_top + i * LINE_HEIGHT), "start", plot->notes.items[i]);
    fputs("</svg>\n", out);
}
