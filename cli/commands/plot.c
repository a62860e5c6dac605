#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/output_file.h"
#include "render/format/screen.h"
#include "render/plot/source.h"

enum {
    FORMAT_SVG = FORMAT_JSON + 1,
    LARGEST_SIZE = 10000,
    SVG_PIXELS_PER_ROW = 2
};

struct layout {
    int format;
    uint64_t width, height;
};

static int choose_format(const struct invocation *invocation)
{
    static const char *const formats[] = {"text", "csv", "json", "svg", NULL};
    static const char *const extensions[] = {".txt", ".csv", ".json", ".svg"};
    const char *path = cli_option(invocation, "output");
    const char *extension = path ? strrchr(basename(path), '.') : NULL;
    if (cli_option(invocation, "format") || !extension)
        return cli_choice(invocation, "format", formats);
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (strcasecmp(extension, extensions[i]) == 0)
            return (int)i;
    cli_fail_usage(invocation, "cannot write %s files; use .svg, .txt, .csv, .json or --format",
                   extension);
    return -1;
}

static int read_size(const struct invocation *invocation, const char *name, uint64_t least,
                     uint64_t *size)
{
    const char *text = cli_option(invocation, name);
    if (!text || (text_to_u64(text, size) && *size >= least && *size <= LARGEST_SIZE))
        return 0;
    return cli_fail_usage(invocation, "--%s takes a number from %d to %d, not '%s'", name,
                          (int)least, LARGEST_SIZE, text);
}

static int choose_layout(const struct invocation *invocation, struct layout *layout)
{
    if ((layout->format = choose_format(invocation)) < 0)
        return EXIT_USAGE;
    bool is_text = layout->format == FORMAT_TEXT;
    struct winsize window;
    layout->width = is_text ? 80 : 900;
    layout->height = !is_text ? 360 : cli_option(invocation, "heat") ? 32 : 16;
    if (is_text && !cli_option(invocation, "output") &&
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
        layout->width = window.ws_col;
    int status = read_size(invocation, "width", is_text ? 30 : 400, &layout->width);
    return status ? status : read_size(invocation, "height", is_text ? 8 : 100, &layout->height);
}

static int choose_subject(const struct invocation *invocation, struct js_archive *archive,
                          struct plot_request *request)
{
    const char *name = invocation->arguments[1];
    if (invocation->n_arguments == 3) {
        request->type = name;
        request->key = invocation->arguments[2];
        return 0;
    }
    struct js_error error;
    int index = js_archive_find_metric(archive, name, &error);
    if (index < 0)
        return cli_fail("%s", error.message);
    request->metric_index = (size_t)index;
    request->metric = js_archive_metric(archive, request->metric_index);
    request->by_device |= request->device != NULL;
    if (!request->metric->over_time)
        return cli_fail_usage(invocation, "%s is one figure for the whole run; see jobstats show",
                              name);
    if (request->by_device && !text_equal(request->metric->name, "cpu_usage"))
        return cli_fail_usage(invocation, "of the metrics, only cpu_usage is known for each core; "
                                          "for devices, name a type and a key");
    return 0;
}

static int write_text(FILE *out, const struct plot *plot, const struct layout *layout)
{
    struct screen screen = screen_start(out);
    struct terminal_style style = {.width = layout->width,
                                   .height = layout->height,
                                   .colour = screen.colour,
                                   .unicode = screen.unicode};
    return plot_write_text(out, plot, &style) ? 0 : cli_fail("out of memory");
}

static int draw(FILE *out, struct js_run *run, struct plot_request request,
                const struct layout *layout, bool as_heat_map)
{
    static const char *const columns[] = {"time", "host", "device", "value", NULL};
    struct table table;
    if (layout->format == FORMAT_CSV || layout->format == FORMAT_JSON) {
        table = table_start(out, (enum format)layout->format, columns);
        request.table = &table;
    }
    request.most_columns = layout->width;
    request.most_rows = layout->height / (layout->format == FORMAT_TEXT ? 1 : SVG_PIXELS_PER_ROW);

    struct plot plot = {.as_heat_map = as_heat_map && !request.table};
    struct js_error error;
    int status = plot_read(run, &request, &plot, &error) < 0 ? cli_fail("%s", error.message) : 0;
    if (request.table) {
        (status ? table_abandon : table_finish)(&table);
        for (size_t i = 0; i < plot.notes.count; i++)
            cli_warn("%s", plot.notes.items[i]);
    } else if (!status && layout->format == FORMAT_SVG) {
        plot_write_svg(out, &plot, layout->width, layout->height);
    } else if (!status) {
        status = write_text(out, &plot, layout);
    }
    plot_free(&plot);
    return status;
}

static int plot_run(const struct invocation *invocation)
{
    struct layout layout;
    int by = cli_choice(invocation, "by", (const char *const[]){"host", "core", "device", NULL});
    if (by < 0 || choose_layout(invocation, &layout))
        return EXIT_USAGE;
    struct plot_request request = {.host = cli_option(invocation, "host"),
                                   .device = cli_option(invocation, "device"),
                                   .by_device = by > 0};
    struct js_archive *archive = NULL;
    struct js_run *run = NULL;
    struct output_file file;
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status = choose_subject(invocation, archive, &request);
    if (!status)
        status = cli_find_run(archive, invocation->arguments[0], &run);
    for (size_t i = 0; !status && js_run_problem(run, i); i++)
        cli_warn_problem(js_run_problem(run, i));
    if (!status && !(status = output_file_open(&file, cli_option(invocation, "output"))))
        status = output_file_close(
            &file, draw(file.stream, run, request, &layout, cli_option(invocation, "heat")));
    js_run_unref(run);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"by", 0, "host|core|device", "a line for each (default: host)"},
    {"heat", 0, NULL, "a heat map, with a row in place of each line"},
    {"host", 0, "HOST", "only this host"},
    {"device", 0, "DEVICE", "only this core or device"},
    {"output", 'o', "FILE", "where to write (default: standard output)"},
    {"format", 0, "text|svg|csv|json",
     "csv and json give the numbers that are drawn (default: by FILE's ending, else text)"},
    {"width", 0, "N", "in characters, or pixels for SVG"},
    {"height", 0, "N", "of the drawing area, in lines or pixels"},
    {0},
};

const struct command plot_command = {
    .name = "plot",
    .arguments = "JOB METRIC | JOB TYPE KEY",
    .summary = "Draw a metric or a key over time, in the terminal or as SVG",
    .example = "jobstats plot 1835740 cpu_usage --by core --heat -o cores.svg",
    .page = "plots.md",
    .options = options,
    .fewest_arguments = 2,
    .most_arguments = 3,
    .run = plot_run,
};
