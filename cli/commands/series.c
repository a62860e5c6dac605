#include <errno.h>

#include "cli/cli.h"
#include "render/tables/series.h"

static int series(const struct invocation *invocation)
{
    int align =
        cli_choice(invocation, "align", (const char *const[]){"linear", "nearest", "none", NULL});
    int sum_over =
        cli_choice(invocation, "sum", (const char *const[]){"none", "devices", "hosts", NULL});
    if (align < 0 || sum_over < 0)
        return EXIT_USAGE;
    if (sum_over == SUM_HOSTS && align == JS_ALIGN_NONE)
        return cli_fail_usage(invocation, "hosts can only be summed if they are aligned");
    struct series_request request = {.type = invocation->arguments[1],
                                     .key = invocation->arguments[2],
                                     .host = cli_option(invocation, "host"),
                                     .device = cli_option(invocation, "device"),
                                     .rate = cli_option(invocation, "rate"),
                                     .align = (enum js_align)align,
                                     .sum_over = (enum sum_over)sum_over};
    struct js_run *run = NULL;
    int status = cli_open_run(invocation, invocation->arguments[0], &run);
    if (status)
        return status;
    struct js_error error;
    int result = series_write(stdout, invocation->format, run, &request, &cli_messages, &error);
    js_run_unref(run);
    return result == -EDOM ? cli_fail_usage(invocation, "%s", error.message)
                           : cli_status(result, &error);
}

static const struct option_spec options[] = {
    {"host", 0, "HOST", "only this host"},
    {"device", 0, "DEVICE", "only this device"},
    {"rate", 0, NULL, "per second, over the interval that starts at each time"},
    {"align", 0, "linear|nearest|none", "how hosts get their times (default: linear)"},
    {"sum", 0, "devices|hosts", "add up each host's devices, or all devices of all hosts"},
    HOST_PERIOD_OPTIONS,
    {0},
};

const struct command series_command = {
    .name = "series",
    .arguments = "JOB TYPE KEY",
    .summary = "Print one key of a job over time, corrected and aligned",
    .example = "jobstats series 1835740 cpu user --rate --sum devices",
    .page = "correction.md",
    .options = options,
    .fewest_arguments = 3,
    .most_arguments = 3,
    .run = series,
};
