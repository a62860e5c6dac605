#include <unistd.h>

#include "base/text.h"
#include "cli/borrow.h"
#include "cli/output_file.h"
#include "cli/run_spool.h"
#include "cli/watched.h"
#include "render/job/report.h"

static void report(const struct invocation *invocation, const struct watched *watched)
{
    struct js_archive *archive;
    struct js_run *run = NULL;
    struct js_error error;
    if (js_archive_open(watched->spool, (const char *[]){"index", "none", NULL}, &archive, &error) <
        0) {
        cli_warn("%s", error.message);
        return;
    }
    struct report_options options = {.format = invocation->format,
                                     .verbose = cli_option(invocation, "verbose"),
                                     .cost = &watched->cost};
    if (cli_find_run(archive, watched->job, &run) == 0)
        cli_status(job_write(stderr, run, &options, &cli_messages, &error), &error);
    js_run_unref(run);
    js_archive_unref(archive);
}

static int read_options(const struct invocation *invocation, struct watched *watched)
{
    const char *job = cli_option(invocation, "job"), *interval = cli_option(invocation, "interval");
    char safe[256];
    double seconds;
    if (job && (!*job || text_equal(job, "-") || strpbrk(job, "/ @") ||
                !text_equal(job, text_printable(safe, sizeof safe, job))))
        return cli_fail_usage(invocation, "'%s' cannot be a job id", job);
    if (cli_duration(invocation, "interval", 0.001, 86400, &seconds))
        return EXIT_USAGE;
    watched->job = job ? job : watched->job;
    watched->interval = interval ? interval : "1";
    return 0;
}

static int run(const struct invocation *invocation)
{
    char spool[PATH_MAX], job[32];
    const char *output = cli_option(invocation, "output");
    snprintf(job, sizeof job, "run-%d", (int)getpid());
    struct watched watched = {.command = invocation->arguments, .job = job, .spool = spool};
    int status = read_options(invocation, &watched);
    if (status || (status = run_spool_make(output, spool)))
        return status;

    int loan = counters_borrow(invocation, NULL);
    status = watched_run(&watched);
    counters_return(loan);
    if (!status)
        report(invocation, &watched);
    bool kept = status || !output || run_spool_keep(spool, output);
    if (kept)
        output_remove_folder(spool);
    if (!status)
        status = watched_pass_status(&watched);
    return status ? status : !kept;
}

const struct command run_command = {
    .name = "run",
    .arguments = "-- COMMAND...",
    .summary = "Monitor one command here and now, and report on standard error",
    .example = "jobstats run -o records -- make -j8",
    .page = "your-jobs.md",
    .reads = READS_NOTHING,
    .options =
        (const struct option_spec[]){
            {"output", 'o', "DIR", "keep the records in this archive"},
            {"job", 0, "JOB", "the job id to record (default: run-PID)"},
            {"interval", 0, "DURATION", "between samples (default: 1)"},
            {"verbose", 'v', NULL, "give every figure and finding, and why any is in doubt"},
            {0},
        },
    .fewest_arguments = 1,
    .most_arguments = SIZE_MAX,
    .options_come_first = true,
    .run = run,
};
