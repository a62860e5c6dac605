/* The checks are jobstatsd's and jobstats-ship's, since they must see the node as those do. Their
 * form is in daemon/doctor/doctor.h. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/spawn.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/program_names.h"
#include "cli/sibling.h"

enum {
    CHECK,
    VERDICT,
    FINDING,
    REMEDY,
    N_FIELDS
};

enum {
    LAST_EXIT_STATUS = 128 /* higher ones stand for signals */
};

/* The shipper takes only the first two. */
static const char *const passed_on[] = {"--config", "--spool", "--root", "--hostname", "--sources"};

static void show_check(struct table *table, const char *const fields[N_FIELDS])
{
    if (table->format != FORMAT_TEXT) {
        table_add(table, (struct cell[]){cell_text(fields[CHECK]), cell_text(fields[VERDICT]),
                                         cell_text(fields[FINDING]),
                                         cell_text(*fields[REMEDY] ? fields[REMEDY] : NULL)});
        return;
    }
    printf("%-8s %-12s %s\n", fields[VERDICT], fields[CHECK], fields[FINDING]);
    if (*fields[REMEDY])
        printf("%-21s to mend: %s\n", "", fields[REMEDY]);
}

static void show_line(struct table *table, char *line)
{
    const char *fields[N_FIELDS];
    for (size_t i = 0; i < N_FIELDS; i++)
        fields[i] = line ? strsep(&line, "\t\n") : "";
    show_check(table, fields);
}

/* The node's programs do not read the metrics and rules, but every question about jobs does. */
static int check_schemas(const struct invocation *invocation, struct table *table)
{
    struct js_error error;
    bool is_sound = cli_check_schemas(invocation, &error) == 0;
    char cause[2 * sizeof error.message];
    show_check(table, (const char *const[]){
                          "schemas", is_sound ? "ok" : "fault",
                          is_sound ? "the types, metrics and rules can be read"
                                   : text_printable(cause, sizeof cause, error.message),
                          is_sound ? "" : "correct that file; until then no job can be shown"});
    return is_sound ? 0 : EXIT_FAILURE;
}

static int run_checks(const struct invocation *invocation, const char *name, size_t n_options,
                      struct table *table)
{
    char program[PATH_MAX];
    const char *words[2 * COUNT_OF(passed_on) + 3] = {sibling_path(name, program), "doctor"};
    for (size_t i = 0, count = 2; i < n_options; i++) {
        const char *value = cli_option(invocation, passed_on[i] + 2);
        if (value) {
            words[count++] = passed_on[i];
            words[count++] = value;
        }
    }
    struct spawn_result checks = {0};
    struct js_error error;
    int status = cli_status(
        spawn_run(words, (struct spawn_options){.shares_stderr = true}, &checks, &error), &error);
    for (char *rest = checks.output.data; !status && rest && *rest;)
        show_line(table, strsep(&rest, "\n"));
    free(checks.output.data);
    if (!status && checks.status > LAST_EXIT_STATUS)
        return cli_fail("%s did not finish its checks", program);
    return status ? status : checks.status;
}

static int doctor(const struct invocation *invocation)
{
    static const char *const columns[] = {"check", "verdict", "finding", "remedy", NULL};
    struct table table = table_start(stdout, invocation->format, columns);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, children cannot be waited for */
    int status = run_checks(invocation, JS_DAEMON_NAME, COUNT_OF(passed_on), &table);
    int shipping = status == EXIT_USAGE ? 0 : run_checks(invocation, JS_SHIPPER_NAME, 2, &table);
    int schemas = status == EXIT_USAGE ? 0 : check_schemas(invocation, &table);
    if (invocation->format != FORMAT_TEXT)
        table_finish(&table);
    return status ? status : shipping ? shipping : schemas;
}

const struct command doctor_command = {
    .name = "doctor",
    .arguments = "",
    .summary = "Check this node's set-up, and say how to mend it; exit 1 on a fault",
    .example = "sudo jobstats doctor",
    .page = "troubleshooting.md",
    .reads = READS_CONFIG,
    .options =
        (const struct option_spec[]){
            {"spool", 0, "DIR",
             "where the node's records are (default: the config's, else " JS_SPOOL_DIR ")"},
            {"root", 0, "DIR", "where proc/ and sys/ are found"},
            {"hostname", 0, "NAME", "the host's name in the records"},
            {"sources", 0, "A,B", "read only these sources; all,-A reads all but A"},
            {0},
        },
    .run = doctor,
};
