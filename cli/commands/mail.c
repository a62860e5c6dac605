/* Slurm's end-of-job mail, with the report in it. scripts/slurm-mail runs this. */
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/wait.h"
#include "mail/message.h"
#include "render/job/report.h"

#define CLOCK_SLACK 60 /* seconds; Slurm holds a requeued job back for longer */

/* These come before the job's name, which could imitate them. */
static bool read_job(const char *subject, char *job, size_t size)
{
    char id[24];
    bool is_array = sscanf(subject, "Slurm Array Summary Job_id=%23[0-9]", id) == 1;
    return (is_array || sscanf(subject, "Slurm Array Task Job_id=%*[0-9_] (%23[0-9]", id) == 1 ||
            sscanf(subject, "Slurm Job_id=%23[0-9]", id) == 1) &&
           snprintf(job, size, "%s%s", is_array ? "array:" : "", id) > 0;
}

/* Thousands of jobs may end at once. A place is a socket's name, which needs no folder and is free
 * again when its holder dies. Nothing listens there. -1 if all are taken. */
static int take_place(double n_places)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (unsigned i = 0; fd >= 0 && i < n_places; i++) {
        struct sockaddr_un name = {.sun_family = AF_UNIX};
        snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "jobstats-mail-%u", i);
        if (bind(fd, (struct sockaddr *)&name, sizeof name) == 0)
            return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Anyone may be named with --mail-user, so the report holds only what the job's owner may see. */
static int write_report(FILE *out, const struct invocation *invocation, const char *job,
                        struct expected expected, int64_t deadline)
{
    struct js_archive *archive = NULL, *view = NULL;
    struct js_run *run = NULL;
    struct js_error error;
    struct report_options options = {.format = FORMAT_TEXT};
    int status = cli_open_for_viewers(invocation, &archive);
    if (!status)
        status = cli_status(
            js_archive_narrow(archive, cli_option(invocation, "owner"), NULL, &view, &error),
            &error);
    if (!status) {
        options.wait_ran_out = !wait_for_job(view, job, expected, deadline);
        status = cli_status(js_archive_find(view, job, &run, &error), &error);
    }
    if (!status && !run_is_expected(run, expected))
        status = cli_fail("only an earlier run, or only some tasks, of job %s have arrived", job);
    if (!status)
        status = cli_status(job_write(out, run, &options, &cli_messages, &error), &error);
    js_run_unref(run);
    js_archive_unref(view);
    js_archive_unref(archive);
    return status;
}

static char *make_body(const struct invocation *invocation, const struct mail_config *config,
                       const char *job, struct expected expected)
{
    char *body = NULL;
    size_t size;
    FILE *out = memory_stream_open(&body, &size);
    if (!out)
        return NULL;
    int64_t wait = cli_option(invocation, "send") ? config->wait : 0;
    int place = take_place(config->max_waiting);
    if (place < 0)
        cli_warn("job %s's mail has no report, as max_waiting others are being made", job);
    if (place < 0 ||
        write_report(out, invocation, job, expected, clock_steady() + wait * NS_PER_SECOND))
        fprintf(out, "There was no report for this mail. If the job ran, try `jobstats %s`.\n",
                job);
    else
        fprintf(out, "\nFor more, run `jobstats %s --verbose` on a login node.\n", job);
    if (place >= 0)
        close(place);
    if (fclose(out) == 0)
        return body;
    free(body);
    return NULL;
}

static int mail(const struct invocation *invocation)
{
    struct message message = {invocation->arguments[1], invocation->arguments[0], NULL};
    const char *owner = cli_option(invocation, "owner");
    double run_time = NAN;
    struct expected expected = {0};
    char job[32];
    if (cli_duration(invocation, "run-time", 0, 1e9, &run_time) ||
        cli_number(invocation, "tasks", 0, UINT_MAX, &expected.n_tasks))
        return EXIT_USAGE;
    if (!isnan(run_time))
        expected.ended_after = clock_wall() - llround(run_time + CLOCK_SLACK) * NS_PER_SECOND;
    if (!owner || !*owner)
        return cli_fail_usage(invocation, "mail needs --owner");
    if (!read_job(message.subject, job, sizeof job))
        return cli_fail_usage(invocation, "the subject is not one of Slurm's");
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, children cannot be waited for */
    struct mail_config config;
    struct js_error error;
    char *body = NULL;
    int result = mail_config_read(&config, cli_option(invocation, "config"), &error);
    if (!result && !(message.body = body = make_body(invocation, &config, job, expected)))
        result = error_no_memory(&error);
    if (!result && cli_option(invocation, "send"))
        result = message_send(&config, &message, &error);
    else if (!result)
        message_print(stdout, &message);
    free(body);
    mail_config_free(&config);
    return cli_status(result, &error);
}

const struct command mail_command = {
    .name = "mail",
    .arguments = "SUBJECT ADDRESS",
    .summary = "Make Slurm's end-of-job mail, with the job's report in it",
    .example = "jobstats mail --owner alice 'Slurm Job_id=1835740 Name=melt Ended' alice",
    .page = "mail.md",
    .options =
        (const struct option_spec[]){
            {"owner", 0, "USER", "whose job it is; the mail holds only what they may see"},
            {"run-time", 0, "DURATION", "it ran for this long until now; pass over earlier runs"},
            {"tasks", 0, "N", "its array has this many tasks; give no report on fewer"},
            {"send", 0, NULL,
             "wait for the last samples and send the mail, and do not just print it"},
            {0},
        },
    .fewest_arguments = 2,
    .most_arguments = 2,
    .run = mail,
};
