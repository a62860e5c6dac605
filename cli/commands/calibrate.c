/* The work is jobstatsd's, since it must count as the daemon does. Its output is described in
 * daemon/calibrate/calibrate.h. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "base/spawn.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/program_names.h"
#include "cli/sibling.h"

static const char *const passed_on[] = {"--config", "--spool", "--hostname"};

static double take_number(char **line)
{
    double number;
    return *line && text_to_double(strsep(line, "\t"), &number) ? number : NAN;
}

static void add_row(struct table *table, char *line)
{
    char rate_unit[16];
    const char *name = strsep(&line, "\t"), *unit = strsep(&line, "\t");
    double rate = take_number(&line), cpu_time = take_number(&line);
    double truth = take_number(&line), counted = take_number(&line);
    double ratio = truth > 0 ? round(1000 * counted / truth) / 1000 : NAN;
    snprintf(rate_unit, sizeof rate_unit, "%s/s", unit);
    table_add(table, (struct cell[]){cell_text(name), cell_quantity(rate, rate_unit),
                                     cell_quantity(cpu_time, "s"), cell_quantity(truth, unit),
                                     cell_quantity(counted, unit), cell_number(ratio),
                                     cell_text(line && *line ? line : NULL)});
}

static void show_output(enum format format, char *rest)
{
    static const char *const columns[] = {"name",    "rate",  "cpu_time", "true",
                                          "counted", "ratio", "verdict",  NULL};
    struct table table = table_start(stdout, format, columns);
    while (rest && rest[strcspn(rest, "\t\n")] == '\t')
        add_row(&table, strsep(&rest, "\n"));
    table_finish(&table);
    if (rest && *rest)
        fprintf(format == FORMAT_TEXT ? stdout : stderr, "%s%s", format == FORMAT_TEXT ? "\n" : "",
                rest);
}

static int calibrate(const struct invocation *invocation)
{
    char program[PATH_MAX], loop_time[32];
    double seconds = 0;
    int status = cli_duration(invocation, "loop-time", 0.01, 10, &seconds);
    if (status)
        return status;
    snprintf(loop_time, sizeof loop_time, "--loop-ms=%.0f", 1000 * seconds);
    const char *words[2 * COUNT_OF(passed_on) + 4] = {sibling_path(JS_DAEMON_NAME, program),
                                                      "calibrate", loop_time};
    for (size_t i = 0, count = 3; i < COUNT_OF(passed_on); i++) {
        const char *value = cli_option(invocation, passed_on[i] + 2);
        if (value) {
            words[count++] = passed_on[i];
            words[count++] = value;
        }
    }
    struct spawn_result run = {0};
    struct js_error error;
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, children cannot be waited for */
    status = cli_status(
        spawn_run(words, (struct spawn_options){.shares_stderr = true}, &run, &error), &error);
    if (!status && run.output.size)
        show_output(invocation->format, run.output.data);
    free(run.output.data);
    if (!status && run.status > EXIT_USAGE)
        return cli_fail("%s did not finish", program);
    return status ? status : run.status;
}

const struct command calibrate_command = {
    .name = "calibrate",
    .arguments = "",
    .summary = "Check this node's counters on known work, and measure its peaks",
    .example = "sudo jobstats calibrate",
    .page = "calibrate.md",
    .reads = READS_CONFIG,
    .options =
        (const struct option_spec[]){
            {"spool", 0, "DIR",
             "where the node's records are (default: the config's, else " JS_SPOOL_DIR ")"},
            {"hostname", 0, "NAME", "the host's name in the records"},
            {"loop-time", 0, "DURATION", "how long each loop runs (default: 0.5 seconds)"},
            {0},
        },
    .run = calibrate,
};
