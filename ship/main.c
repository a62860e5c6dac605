#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/config_file.h"
#include "base/log.h"
#include "base/text.h"
#include "ship/pass.h"
#include "ship/status.h"
#include "ship/watch.h"

static const char help[] =
    "usage: jobstats-ship [OPTION...] [VERB]\n"
    "\n"
    "Packs the spool's finished files, and sends the archive what it lacks. It is\n"
    "safe to repeat, and to kill.\n"
    "\n"
    "Verbs:\n"
    "  status     show what waits to be shipped; exit 1 if shipping is behind\n"
    "  doctor     the same, in the form that jobstats doctor reads\n"
    "\n"
    "Options:\n"
    "      --config FILE        the config file (default: $JOBSTATS_CONFIG, else\n"
    "                           " CONFIG_DEFAULT_PATH ")\n"
    "      --spool DIR          where the node's records are (default: the config's,\n"
    "                           else " JS_SPOOL_DIR ")\n"
    "      --to PATH|URL        the archive: a folder, http(s)://HOST/PATH or\n"
    "                           s3://BUCKET/PREFIX\n"
    "      --keep DURATION      how long shipped files stay on the node, or forever\n"
    "                           (default: 7d)\n"
    "      --scheduled          for a timer: be quiet, and keep out of step with\n"
    "                           other nodes\n"
    "      --watch              stay, and run once a period and whenever a job ends\n"
    "      --background         watch, detach and log to syslog, unless the spool is\n"
    "                           watched already\n"
    "      --format text|json   how to print the status (default: text)\n"
    "  -h, --help               print this help\n"
    "      --version            print the version\n"
    "\n"
    "Values:\n"
    "  DURATION   seconds, or such as 90s, 10m, 2h or 7d\n"
    "\n"
    "Example:\n"
    "  jobstats-ship --to /shared/jobstats\n"
    "\n"
    "Manual:\n"
    "  storage.md\n";

enum {
    OPTION_CONFIG = 256,
    OPTION_OVERRIDE,
    OPTION_FORMAT,
    OPTION_SCHEDULED,
    OPTION_WATCH,
    OPTION_BACKGROUND,
    OPTION_VERSION,
};

static const struct option long_options[] = {
    {"config", required_argument, NULL, OPTION_CONFIG},
    {"spool", required_argument, NULL, OPTION_OVERRIDE},
    {"to", required_argument, NULL, OPTION_OVERRIDE},
    {"keep", required_argument, NULL, OPTION_OVERRIDE},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"scheduled", no_argument, NULL, OPTION_SCHEDULED},
    {"watch", no_argument, NULL, OPTION_WATCH},
    {"background", no_argument, NULL, OPTION_BACKGROUND},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

struct command_line {
    struct ship_options options;
    const char *verb; /* NULL to ship */
    enum status_form form;
    bool scheduled, watch, background, answered;
};

static int take_option(struct command_line *line, int option, const char *name,
                       struct js_error *error)
{
    switch (option) {
    case OPTION_CONFIG:
        line->options.file = optarg;
        return 0;
    case OPTION_OVERRIDE:
        return ARRAY_PUSH(line->options.overrides, (struct rec_fact){name, optarg})
                   ? 0
                   : error_no_memory(error);
    case OPTION_FORMAT:
        line->form = text_equal(optarg, "json") ? STATUS_JSON : STATUS_TEXT;
        if (line->form == STATUS_TEXT && !text_equal(optarg, "text"))
            return error_set(error, EINVAL, "--format is text or json, not '%s'", optarg);
        return 0;
    case OPTION_SCHEDULED:
    case OPTION_WATCH:
    case OPTION_BACKGROUND:
        line->scheduled = true;
        line->watch |= option != OPTION_SCHEDULED;
        line->background |= option == OPTION_BACKGROUND;
        return 0;
    default:
        fputs(option == OPTION_VERSION ? "jobstats-ship " PACKAGE_VERSION "\n" : help, stdout);
        line->answered = true;
        return 0;
    }
}

/* What was typed is not repeated, since a misplaced URL may hold a password. */
static int take_verb(struct command_line *line, char **words, int count, struct js_error *error)
{
    line->verb = count ? words[0] : NULL;
    if (!count && line->form != STATUS_TEXT)
        return error_set(error, EINVAL, "--format goes with status");
    if (!count)
        return 0;
    if (text_equal(line->verb, "doctor"))
        line->form = STATUS_DOCTOR;
    else if (!text_equal(line->verb, "status"))
        return error_set(error, EINVAL,
                         "the verbs are status and doctor; a destination needs --to");
    if (count > 1 || line->scheduled)
        return error_set(error, EINVAL, "%s takes no argument, and is not scheduled", line->verb);
    return 0;
}

static int parse(struct command_line *line, int argc, char **argv, struct js_error *error)
{
    int option, index = 0, result = 0;
    while (!result && !line->answered &&
           (option = getopt_long(argc, argv, ":h", long_options, &index)) >= 0) {
        const char *word = argv[optind - 1];
        if (option == '?' || option == ':')
            return error_set(error, EINVAL, "%.*s %s", (int)strcspn(word, "="), word,
                             option == ':' ? "needs a value" : "is not an option");
        result = take_option(line, option, long_options[index].name, error);
    }
    if (result < 0 || line->answered)
        return result;
    result = ship_config_check_options(&line->options, error);
    return result < 0 ? result : take_verb(line, argv + optind, argc - optind, error);
}

static int run(const struct command_line *line)
{
    if (line->verb)
        return ship_status(&line->options, line->form);
    /* With a standard stream closed, a message could land in a record. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return 1;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    /* Who may read the archive is for the records' mode to say, and not for cron's umask. */
    umask(022);
    return line->watch ? ship_watch(&line->options, line->background)
                       : ship_run(&line->options, line->scheduled);
}

int main(int argc, char **argv)
{
    log_set_name("jobstats-ship");
    struct command_line line = {0};
    struct js_error error;
    int status = 0;
    if (parse(&line, argc, argv, &error) < 0) {
        status = error.code == ENOMEM ? 1 : 2;
        log_line("%s%s", error.message, status == 2 ? "; see jobstats-ship --help" : "");
    } else if (!line.answered) {
        status = run(&line);
    }
    free(line.options.overrides.items);
    return fflush(stdout) != 0 && !status ? 1 : status;
}
