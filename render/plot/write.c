/* A plot in each of its formats. */
#include "base/error.h"
#include "render/format/screen.h"
#include "render/plot/source.h"

enum {
    SVG_PIXELS_PER_ROW = 2
};

static int write_text(FILE *out, const struct plot *plot, const struct plot_layout *layout,
                      struct js_error *error)
{
    struct screen screen = screen_start(out);
    struct terminal_style style = {.width = layout->width,
                                   .height = layout->height,
                                   .colour = screen.colour,
                                   .unicode = screen.unicode};
    return plot_write_text(out, plot, &style) ? 0 : error_no_memory(error);
}

int plot_write(FILE *out, struct js_run *run, struct plot_request request,
               const struct plot_layout *layout, struct js_error *error)
{
    static const char *const columns[] = {"time", "host", "device", "value", NULL};
    struct table table;
    request.table = NULL;
    if (layout->format == PLOT_CSV || layout->format == PLOT_JSON) {
        table = table_start(out, (enum format)layout->format, columns);
        request.table = &table;
    }
    request.most_columns = layout->width;
    request.most_rows = layout->height / (layout->format == PLOT_TEXT ? 1 : SVG_PIXELS_PER_ROW);

    struct plot plot = {.as_heat_map = layout->as_heat_map && !request.table};
    int result = plot_read(run, &request, &plot, error);
    if (request.table) {
        (result < 0 ? table_abandon : table_finish)(&table);
        for (size_t i = 0; i < plot.notes.count; i++)
            messages_warn(request.messages, "%s", plot.notes.items[i]);
    } else if (result >= 0 && layout->format == PLOT_SVG) {
        plot_write_svg(out, &plot, layout->width, layout->height);
    } else if (result >= 0) {
        result = write_text(out, &plot, layout, error);
    }
    plot_free(&plot);
    return result < 0 ? result : 0;
}
