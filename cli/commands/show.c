#include <stdint.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "render/job/report.h"

static int show(const struct invocation *invocation)
{
    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    struct js_error error;
    size_t n_shown = 0;
    for (size_t i = 0; i < invocation->n_arguments; i++) {
        struct js_run *run = NULL;
        if (cli_find_run(archive, invocation->arguments[i], &run) ||
            cli_status(job_write(stdout, invocation->format, run, !n_shown, &cli_messages, &error),
                       &error))
            status = EXIT_FAILURE;
        else
            n_shown++;
        js_run_unref(run);
    }
    js_archive_unref(archive);
    return status;
}

const struct command show_command = {
    .name = "show",
    .arguments = "JOB...",
    .summary = "Show what a job did, and what is wrong; JOB@N picks one of several runs",
    .example = "jobstats show 1835740",
    .page = "reading-a-report.md",
    .fewest_arguments = 1,
    .most_arguments = SIZE_MAX,
    .run = show,
};
