/* The checks are jobstatsd's and jobstats-ship's, since they must see the node as those do. Their
 * form is in daemon/doctor/doctor.h. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/program_names.h"
#include "cli/sibling.h"
#include "render/format/table.h"

enum {
    CHECK,
    VERDICT,
    FINDING,
    REMEDY,
    N_FIELDS
};

/* The shipper takes only the first two. */
static const char *const passed_on[] = {"--config", "--spool", "--root", "--hostname", "--sources"};

/* Returns what it prints, or NULL with errno set. */
static FILE *start_checks(const struct invocation *invocation, char *program, size_t n_options,
                          pid_t *pid)
{
    char *words[2 * COUNT_OF(passed_on) + 3] = {program, "doctor"};
    for (size_t i = 0, count = 2; i < n_options; i++) {
        const char *value = cli_option(invocation, passed_on[i] + 2);
        if (value) {
            words[count++] = (char *)passed_on[i];
            words[count++] = (char *)value;
        }
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int code = posix_spawn(pid, program, &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!code)
        return fdopen(ends[0], "r");
    close(ends[0]);
    errno = code;
    return NULL;
}

static void show_check(struct table *table, char *line)
{
    const char *fields[N_FIELDS];
    for (size_t i = 0; i < N_FIELDS; i++)
        fields[i] = line ? strsep(&line, "\t\n") : "";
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

static int run_checks(const struct invocation *invocation, const char *name, size_t n_options,
                      struct table *table)
{
    char program[PATH_MAX], *line = NULL;
    pid_t pid = 0;
    FILE *checks = start_checks(invocation, sibling_path(name, program), n_options, &pid);
    if (!checks)
        return cli_fail("cannot run %s: %m", program);
    for (size_t size = 0; getline(&line, &size, checks) > 0;)
        show_check(table, line);
    free(line);
    fclose(checks);
    int status;
    if (waitpid(pid, &status, 0) < 0 || !WIFEXITED(status))
        return cli_fail("%s did not finish its checks", program);
    return WEXITSTATUS(status);
}

static int doctor(const struct invocation *invocation)
{
    static const char *const columns[] = {"check", "verdict", "finding", "remedy", NULL};
    struct table table = table_start(stdout, invocation->format, columns);
    int status = run_checks(invocation, JS_DAEMON_NAME, COUNT_OF(passed_on), &table);
    int shipping = status == EXIT_USAGE ? 0 : run_checks(invocation, JS_SHIPPER_NAME, 2, &table);
    if (invocation->format != FORMAT_TEXT)
        table_finish(&table);
    return status ? status : shipping;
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
