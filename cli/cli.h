/* What every command shares: options, messages and exit statuses. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <stdbool.h>
#include <stddef.h>

#include "jobstats.h"
#include "render/format/messages.h"
#include "render/format/table.h"

enum {
    EXIT_USAGE = 2
};

struct option_spec {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* NULL for a flag. The help explains, and shells complete, JOB, FILE,
                             DIR, PATH, TIME, DURATION, SIZE and choices such as a|b|c. */
    const char *help;
};

/* A parsed command line. */
struct invocation {
    const struct command *command;
    enum format format; /* unless the command has a --format of its own */
    char **arguments;   /* what is left after the options; it ends with NULL */
    size_t n_arguments;
    struct given_option *given;
    size_t n_given;
    const char *owners; /* the archive's option of that name, or NULL */
};

/* Which of the shared options do something. The rest are accepted, but left out of the help. */
enum reads {
    READS_ARCHIVE,
    READS_NAMED_FILES,
    READS_CONFIG,
    READS_NOTHING
};

struct command {
    const char *name;
    const char *arguments; /* as the usage line shows them */
    const char *summary;
    const char *example;
    const char *page; /* in docs/ */
    enum reads reads;
    const struct option_spec *options; /* its own, ending with a NULL name; or NULL */
    size_t fewest_arguments, most_arguments;
    bool options_come_first;                         /* the arguments are another command line */
    int (*run)(const struct invocation *invocation); /* returns the exit status */
};

/* The option's last value ("" for a flag), or NULL if it was not given. */
const char *cli_option(const struct invocation *invocation, const char *name);

/* Its nth value, or NULL. */
const char *cli_option_at(const struct invocation *invocation, const char *name, size_t n);

/* All its values, ending with NULL. The caller frees the list. NULL without memory. */
const char **cli_option_values(const struct invocation *invocation, const char *name);

/* The index of the option's value in `choices`, which ends with NULL; 0 if it was not given.
 * Anything else is reported as wrong usage, and gives -1. */
int cli_choice(const struct invocation *invocation, const char *name, const char *const *choices);

/* These leave the result as it is if the option was not given. 0, or an exit status after a
 * message. */
int cli_number(const struct invocation *invocation, const char *name, unsigned least, unsigned most,
               unsigned *number);
int cli_duration(const struct invocation *invocation, const char *name, double least, double most,
                 double *seconds);
int cli_size(const struct invocation *invocation, const char *name, uint64_t least, uint64_t most,
             uint64_t *bytes);

/* The file from --config or $JOBSTATS_CONFIG; else the usual one, or NULL if that is not there. */
const char *cli_config_file(const struct invocation *invocation);

/* Whether the built-in and the site's schemas load. 0 or -errno, and no message. */
int cli_check_schemas(const struct invocation *invocation, struct js_error *error);

/* The archive from --archive, $JOBSTATS_ARCHIVE or the config file. 0, or an exit status after
 * a message. */
int cli_open_archive(const struct invocation *invocation, struct js_archive **archive);

/* The same, to be narrowed: it believes in a job's owner only where the service would. */
int cli_open_for_viewers(const struct invocation *invocation, struct js_archive **archive);

/* The same for a given path, or for none. */
int cli_open_path(const struct invocation *invocation, const char *path,
                  struct js_archive **archive);

/* Finds a run, and says so if the job has others. */
int cli_find_run(struct js_archive *archive, const char *job, struct js_run **run);

/* The same for any subject, with the period from --since and --until. */
int cli_find_subject(const struct invocation *invocation, struct js_archive *archive,
                     const char *job, struct js_run **run);

/* Whether an option is --since or --until, and some argument is a host:NAME that it is for. */
bool cli_is_host_period(const struct invocation *invocation, const char *option);

/* Members of an array of struct option_spec. */
/* clang-format off */
#define HOST_PERIOD_OPTIONS                                                                \
    {"since", 'S', "TIME", "for host:NAME, from this time (default: 24 hours before --until)"}, \
    {"until", 'U', "TIME", "for host:NAME, up to this time (default: now)"}
#define FULL_NAMES_OPTION {"full-names", 0, NULL, "do not shorten long C++ names in text and pictures"}
/* clang-format on */

/* Opens the archive and finds a subject, for a command that needs no more of the archive. */
int cli_open_run(const struct invocation *invocation, const char *job, struct js_run **run);

/* Messages go to standard error, made safe for a terminal. Those that fail return the status. */
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_warn_problem(const struct js_problem *problem);
int cli_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
int cli_fail_usage(const struct invocation *invocation, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The exit status for a result of 0 or -errno, with the error's message if it failed. */
int cli_status(int result, const struct js_error *error);

/* The same place, and the line of progress, for render/ and the probes' reports. */
extern const struct messages cli_messages;

#endif
