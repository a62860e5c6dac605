#include "cli/target_options.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static int read_time(const struct invocation *invocation, const char *name, double least,
                     int64_t *nanoseconds)
{
    double seconds = 0;
    if (cli_duration(invocation, name, least, 366 * 86400, &seconds))
        return EXIT_USAGE;
    *nanoseconds = (int64_t)(seconds * 1e9);
    return 0;
}

int target_options_read(const struct invocation *invocation, struct target_options *options)
{
    const char *pid = cli_option(invocation, "pid");
    uint64_t number = 0;
    *options = (struct target_options){
        .job = cli_option(invocation, "job"),
        .command = invocation->n_arguments ? invocation->arguments : NULL,
        .config = cli_config_file(invocation),
    };
    if (!!options->job + !!pid + !!options->command != 1)
        return cli_fail_usage(invocation, "give one of --job JOB, --pid PID and -- COMMAND");
    if (options->job && !*options->job)
        return cli_fail_usage(invocation, "--job needs a job's id");
    if (pid && (!text_to_u64(pid, &number) || !number || number > INT_MAX))
        return cli_fail_usage(invocation, "--pid must be a process's id, not '%s'", pid);
    options->pid = (pid_t)number;
    int status = read_time(invocation, "after", 0, &options->after);
    return status ? status : read_time(invocation, "for", 0.001, &options->duration);
}

void target_warn_of_shared_output(const struct target *target, const char *option)
{
    struct stat status;
    if (target->options.command && fstat(STDOUT_FILENO, &status) == 0 &&
        (S_ISFIFO(status.st_mode) ||
         (S_ISREG(status.st_mode) && (status.st_size || !target->has_ended))))
        cli_warn("the report shares standard output with the command; %s FILE keeps them apart",
                 option);
}
