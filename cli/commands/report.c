#include <math.h>

#include "base/text.h"
#include "cli/list_options.h"
#include "cli/page_files.h"

static const struct option_spec filters[] = {LIST_FILTER_OPTIONS, LIST_ORDER_OPTIONS};

/* 3.2e12, 3.2T or 3.2 TFLOP/s. */
static int read_peak(const struct invocation *invocation, const char *name, const char *unit,
                     double *peak)
{
    static const char prefixes[] = "kMGTP";
    const char *text = cli_option(invocation, name);
    *peak = NAN;
    if (!text)
        return 0;
    const char *rest = text_scan_double(text, peak);
    rest = rest ? rest + strspn(rest, " ") : "?";
    const char *prefix = *rest ? strchr(prefixes, *rest) : NULL;
    if (prefix) {
        *peak *= pow(1000, (double)(prefix - prefixes + 1));
        rest++;
    }
    if (*peak > 0 && isfinite(*peak) && (!*rest || text_equal(rest, unit)))
        return 0;
    return cli_fail_usage(invocation, "--%s takes a figure such as 200e9, 200G or 200G%s, not '%s'",
                          name, unit, text);
}

static int report(const struct invocation *invocation)
{
    const char *output = cli_option(invocation, "output");
    struct job_page_options options = {.in_site = invocation->n_arguments != 1};
    if (read_peak(invocation, "peak-flops", "FLOP/s", &options.peak_flops) ||
        read_peak(invocation, "peak-bandwidth", "B/s", &options.peak_bandwidth))
        return EXIT_USAGE;
    for (size_t i = 0; invocation->n_arguments && i < COUNT_OF(filters); i++)
        if (cli_option(invocation, filters[i].name) &&
            !cli_is_host_period(invocation, filters[i].name))
            return cli_fail_usage(invocation, "give jobs or --%s, but not both", filters[i].name);
    if (options.in_site && (!output || text_equal(output, "-")))
        return cli_fail_usage(invocation, "name one job, or give a folder for a site with -o");
    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    status = (options.in_site ? page_files_write_site : page_files_write_job)(invocation, archive,
                                                                              &options);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"output", 'o', "PATH", "a job's file (default: job-ID.html; - prints it), or a site's folder"},
    {"peak-flops", 0, "FLOP/S", "of one host, for the roofline, such as 3.2T"},
    {"peak-bandwidth", 0, "B/S", "of one host's memory, likewise, such as 200G"},
    LIST_FILTER_OPTIONS,
    LIST_ORDER_OPTIONS,
    {0},
};

const struct command report_command = {
    .name = "report",
    .arguments = "[JOB...]",
    .summary = "Write a web page for a job, or a static site for many",
    .example = "jobstats report --since yesterday -o site",
    .page = "plots.md",
    .options = options,
    .most_arguments = SIZE_MAX,
    .run = report,
};
