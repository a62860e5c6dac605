#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/wait.h"
#include "render/job/report.h"

#define LONGEST_WAIT (30 * 86400)

/* Whoever typed it may well have meant all the tasks. */
static bool has_id_of_array(const struct js_run *run, const char *typed)
{
    const char *array = js_run_fact(run, "array");
    return array && text_starts(typed, array) && strchr("@", typed[strlen(array)]);
}

static int show(const struct invocation *invocation)
{
    static const char *const formats[] = {"text", "csv", "json", "seff", NULL};
    int format = cli_choice(invocation, "format", formats);
    bool is_seff = format > FORMAT_JSON;
    double seconds = NAN;
    if (format < 0 || cli_duration(invocation, "wait", 0, LONGEST_WAIT, &seconds))
        return EXIT_USAGE;
    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    struct report_options options = {.format = is_seff ? FORMAT_TEXT : (enum format)format,
                                     .verbose = cli_option(invocation, "verbose")};
    int64_t deadline = isnan(seconds) ? 0 : clock_steady() + llround(seconds * 1e9);
    struct js_error error;
    for (size_t i = 0; i < invocation->n_arguments && status != EXIT_USAGE; i++) {
        const char *job = invocation->arguments[i];
        struct js_run *run = NULL;
        options.wait_ran_out =
            deadline && !wait_for_job(archive, job, (struct expected){0}, deadline);
        int failure = cli_find_subject(invocation, archive, job, &run);
        options.with_array_from = !failure && has_id_of_array(run, job) ? archive : NULL;
        if (failure || cli_status((is_seff ? job_write_seff : job_write)(stdout, run, &options,
                                                                         &cli_messages, &error),
                                  &error))
            status = failure ? failure : EXIT_FAILURE;
        else
            options.follows_another = true;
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
    .options =
        (const struct option_spec[]){
            {"verbose", 'v', NULL, "give every figure and finding, and why any is in doubt"},
            {"wait", 0, "DURATION",
             "first wait, for up to this long, for every node's last sample"},
            {"format", 0, "text|csv|json|seff", "how to print (default: text)"},
            HOST_PERIOD_OPTIONS,
            {0},
        },
    .fewest_arguments = 1,
    .most_arguments = SIZE_MAX,
    .run = show,
};
