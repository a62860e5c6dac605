#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/output_file.h"
#include "render/plot/source.h"

enum {
    LARGEST_SIZE = 10000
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

static int choose_layout(const struct invocation *invocation, struct plot_layout *layout)
{
    int format = choose_format(invocation);
    if (format < 0)
        return EXIT_USAGE;
    *layout = (struct plot_layout){(enum plot_format)format,
                                   .as_heat_map = cli_option(invocation, "heat")};
    bool is_text = layout->format == PLOT_TEXT;
    struct winsize window;
    layout->width = is_text ? 80 : 900;
    layout->height = !is_text ? 360 : layout->as_heat_map ? 32 : 16;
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

static int plot_run(const struct invocation *invocation)
{
    struct plot_layout layout;
    int by = cli_choice(invocation, "by", (const char *const[]){"host", "core", "device", NULL});
    if (by < 0 || choose_layout(invocation, &layout))
        return EXIT_USAGE;
    struct plot_request request = {.host = cli_option(invocation, "host"),
                                   .device = cli_option(invocation, "device"),
                                   .by_device = by > 0,
                                   .messages = &cli_messages};
    struct js_archive *archive = NULL;
    struct js_run *run = NULL;
    struct output_file file;
    struct js_error error;
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status = choose_subject(invocation, archive, &request);
    if (!status)
        status = cli_find_subject(invocation, archive, invocation->arguments[0], &run);
    for (size_t i = 0; !status && js_run_problem(run, i); i++)
        cli_warn_problem(js_run_problem(run, i));
    if (!status && !(status = output_file_open(&file, cli_option(invocation, "output"))))
        status = output_file_close(
            &file,
            cli_status(plot_write(file.output.stream, run, request, &layout, &error), &error));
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
    HOST_PERIOD_OPTIONS,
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
