#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "render/job/report.h"

#define SHORTEST_PAUSE (250 * NS_PER_MS)
#define LONGEST_PAUSE (10 * NS_PER_SECOND)
#define LONGEST_WAIT (30 * 86400)

/* Finding a run reads only what is new in the archive, and works out no figures. A failure other
 * than "not found" is left for the caller to meet again and report. */
static bool is_awaited(struct js_archive *archive, const char *job)
{
    struct js_run *run = NULL;
    int result = js_archive_find(archive, job, &run, NULL);
    bool awaited = result == -ENOENT || (result >= 0 && !job_has_arrived(run));
    js_run_unref(run);
    return awaited;
}

/* The pauses grow, because each look may ask sacct or a server. False if the time ran out. */
static bool wait_for(struct js_archive *archive, const char *job, int64_t deadline)
{
    for (int64_t pause = SHORTEST_PAUSE; is_awaited(archive, job);) {
        int64_t left = deadline - clock_steady();
        if (left <= 0)
            return false;
        struct timespec length = clock_timespec(pause < left ? pause : left);
        nanosleep(&length, NULL);
        pause = pause + pause / 2 < LONGEST_PAUSE ? pause + pause / 2 : LONGEST_PAUSE;
    }
    return true;
}

/* Whoever typed it may well have meant all the tasks. */
static bool has_id_of_array(const struct js_run *run, const char *typed)
{
    const char *array = js_run_fact(run, "array");
    return array && text_starts(typed, array) && strchr("@", typed[strlen(array)]);
}

static int show(const struct invocation *invocation)
{
    double seconds = NAN;
    if (cli_duration(invocation, "wait", 0, LONGEST_WAIT, &seconds))
        return EXIT_USAGE;
    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    struct report_options options = {.format = invocation->format,
                                     .verbose = cli_option(invocation, "verbose")};
    int64_t deadline = isnan(seconds) ? 0 : clock_steady() + llround(seconds * 1e9);
    struct js_error error;
    for (size_t i = 0; i < invocation->n_arguments && status != EXIT_USAGE; i++) {
        const char *job = invocation->arguments[i];
        struct js_run *run = NULL;
        options.wait_ran_out = deadline && !wait_for(archive, job, deadline);
        int failure = cli_find_subject(invocation, archive, job, &run);
        options.with_array_from = !failure && has_id_of_array(run, job) ? archive : NULL;
        if (failure || cli_status(job_write(stdout, run, &options, &cli_messages, &error), &error))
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
            HOST_PERIOD_OPTIONS,
            {0},
        },
    .fewest_arguments = 1,
    .most_arguments = SIZE_MAX,
    .run = show,
};
