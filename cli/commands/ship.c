/* The work is jobstats-ship's, so that a node needs neither this command nor the library. */
#include <stdio.h>
#include <unistd.h>

#include "base/array.h"
#include "cli/cli.h"
#include "cli/program_names.h"
#include "cli/sibling.h"

static const char *const with_values[] = {"--config", "--spool", "--to", "--keep", "--format"};
static const char *const flags[] = {"--scheduled", "--watch", "--background"};

static int ship(const struct invocation *invocation)
{
    char program[PATH_MAX];
    const char *words[2 * COUNT_OF(with_values) + COUNT_OF(flags) + 4] = {
        sibling_path(JS_SHIPPER_NAME, program)};
    size_t count = 1;
    if (cli_option(invocation, "archive"))
        return cli_fail_usage(invocation,
                              "name the destination with --to, and the spool with --spool");
    for (size_t i = 0; i < COUNT_OF(with_values); i++) {
        const char *value = cli_option(invocation, with_values[i] + 2);
        if (value) {
            words[count++] = with_values[i];
            words[count++] = value;
        }
    }
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (cli_option(invocation, flags[i] + 2))
            words[count++] = flags[i];
    words[count++] = "--";
    words[count] = invocation->arguments[0];
    execv(program, (char *const *)words);
    return cli_fail("cannot run %s: %m", program);
}

const struct command ship_command = {
    .name = "ship",
    .arguments = "[status]",
    .summary = "Pack this node's finished files and send them to the archive, or say what waits",
    .example = "sudo jobstats ship --to /shared/jobstats",
    .page = "storage.md",
    .reads = READS_CONFIG,
    .options =
        (const struct option_spec[]){
            {"to", 0, "PATH|URL",
             "the archive: a folder, http(s)://HOST/PATH or s3://BUCKET/PREFIX"},
            {"spool", 0, "DIR",
             "where the node's records are (default: the config's, else " JS_SPOOL_DIR ")"},
            {"keep", 0, "DURATION",
             "how long shipped files stay on the node, or forever (default: 7d)"},
            {"scheduled", 0, NULL, "for a timer: be quiet, and keep out of step with other nodes"},
            {"watch", 0, NULL, "stay, and run once a period and whenever a job ends"},
            {"background", 0, NULL,
             "watch, detach and log to syslog, unless the spool is watched already"},
            {"format", 0, "text|json", "how to print the status (default: text)"},
            {0},
        },
    .most_arguments = 1,
    .run = ship,
};
